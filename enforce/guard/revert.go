package guard

import (
	"errors"
	"os"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/disk"
)

// Remember keeps a copy of each protected file that was there from the start, except those that exposed names.
func (g *Guard) Remember(exposed func(path string) bool) {
	for path := range g.Known {
		// It is asked after the reading, so that a file which is replaced meanwhile is left out.
		if text, err := disk.ReadExact(path, policy.MaxFileSize); err == nil && !exposed(path) {
			g.copies[path] = text
		}
	}
}

// Revert is for a remembered file that lost its cover for a moment, and may have been written by
// the command. Unless what has changed is harmless, it is quarantined and the copy is put back.
func (g *Guard) Revert(path string) error {
	before, remembered := g.copies[path]
	for _, p := range g.plan.Protections {
		g.gitTime = gitBudget
		if !remembered || p.Path != path || g.inert(p, path, before) || g.checkedIn(path) {
			continue
		}
		stat, err := os.Lstat(path)
		now, _ := disk.ReadExact(path, policy.MaxFileSize)
		isPolicy := p.Name == g.plan.Policy.File
		if err != nil || isPolicy && policy.Narrows(before, now) {
			return nil
		}
		if err := g.quarantine(path, "was saved again while a confined command could write it, and could run code or switch paddock off"); err != nil {
			return err
		}
		if isPolicy { // the earlier one may grant what the user has just taken back
			create(path, nil, stat.Mode().Perm())
			return errors.New("the policy can no longer be trusted; until it is restored, no command will run")
		}
		create(path, before, stat.Mode().Perm()&^0o022)
		g.notify("the earlier version of " + path + " is back in its place")
		break
	}
	return nil
}

// create writes a file in the place of one that was quarantined. If another has come meanwhile, the next check deals with that.
func create(path string, content []byte, perm os.FileMode) {
	_ = inFolder(path, func(name string) error {
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
		if err == nil {
			_, err = f.Write(content)
			f.Close()
		}
		return err
	})
}
