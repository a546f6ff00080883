package policy

import (
	"io/fs"
	"slices"

	"github.com/paddock-sandbox/paddock/policy/disk"
)

// Match is an existing path that a rule names.
type Match struct {
	Path  string // with every link resolved
	Links []Link // that led to it
	Mode  fs.FileMode
	Rule  *Rule
}

// Expand returns the existing paths that rules such as sockets and devices name.
// It follows no link that a wildcard matched or a command could have planted.
func (s *Scope) Expand(rules []*Rule) (matches []Match) {
	var index disk.Index
	for _, r := range rules {
		p := s.place(r)
		info, err := s.lstat(p.dir)
		if err != nil || s.planted(p.links) != "" {
			continue
		}
		var visit func(path string, mode fs.FileMode, at []*node)
		visit = func(path string, mode fs.FileMode, at []*node) {
			if slices.ContainsFunc(at, (*node).marked) {
				matches = append(matches, Match{path, p.links, mode, r})
			} else if mode.IsDir() && len(at) > 0 {
				listing, _ := index.List(path) // what cannot be listed is not opened up
				for entry := range listing.Entries {
					if entry.Type&fs.ModeSymlink == 0 {
						visit(join(path, entry.Name), entry.Type, step(at, entry.Name))
					}
				}
			}
		}
		visit(p.dir, info.Mode, matcher(p.rest))
	}
	return matches
}

// Provisioned returns the directories that the policy's workspaces key names now.
func (p *Policy) Provisioned() ([]string, error) {
	s, err := p.bare(p.Dirs.Home, ReadOnly)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, m := range s.Expand(p.Workspaces) {
		if m.Mode.IsDir() {
			dirs = append(dirs, m.Path)
		}
	}
	return dirs, nil
}
