package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/disk"
	"github.com/paddock-sandbox/paddock/policy/gate"
	"github.com/paddock-sandbox/paddock/policy/gate/shell"
)

// The kernel does not tell paddock what it refuses, and a command's streams are its own. So after
// a failure paddock gathers the paths that it has a reason to suspect, and names those that are closed.

// failure is a confined command that has ended with a status other than 0.
type failure struct {
	plan   *enforce.Plan
	dir    string
	args   []string
	status int
	logged int64 // see [loggedSize]
}

type suspect struct {
	topic gate.Topic
	path  string
}

func (f failure) hint() {
	const firstSignal = 129
	if f.status >= firstSignal && f.status != 255 {
		return
	}
	// The policy may have changed while the command ran.
	if p, err := f.plan.Policy.Current(); err == nil && p.Digest() != f.plan.Policy.Digest() {
		if plan, err := enforce.NewPlan(p, enforce.Request{Workspace: f.plan.Workspace, Mode: f.plan.Mode, Opening: f.plan.Opening}); err == nil {
			f.plan = plan
		}
	}
	suspects := f.reported()
	if script, err := shell.ParseArgs(gate.SystemShell(), f.args, shellEnv(f.plan.Scope, f.dir)); err == nil {
		suspects = slices.Concat(suspects, named(script), f.searched(script), f.implied(script))
	}
	for _, c := range closures(f.plan.Scope, suspects) {
		notify(visible(c.Path+" is "+c.Why) + "\n" + visible("  to open it: "+c.Remedy))
	}
}

func shellEnv(s *policy.Scope, dir string) shell.Env {
	return shell.Env{Dir: dir, Home: s.Policy.Dirs.Home, Temp: s.Scratch.Temp}
}

// closures returns the first few suspects that are closed.
func closures(s *policy.Scope, suspects []suspect) (closed []gate.Closure) {
	const most, mostTried = 3, 1000
	for _, suspect := range suspects[:min(len(suspects), mostTried)] {
		if c, ok := gate.Closed(s, suspect.topic, suspect.path); ok && !slices.Contains(closed, c) {
			if closed = append(closed, c); len(closed) == most {
				break
			}
		}
	}
	return closed
}

// remedy returns a line on how to open the path that a finding refuses, to follow its reason, or "".
func remedy(p *policy.Policy, req gate.Request, f gate.Finding) string {
	if s, err := p.Scope(req.Workspace, req.Mode, policy.Opening{}); err == nil {
		for _, c := range closures(s, refused(f)) {
			return "\n" + visible("  to open it: "+c.Remedy)
		}
	}
	return ""
}

// refused returns the paths that findings deny or ask about.
func refused(findings ...gate.Finding) (suspects []suspect) {
	for _, f := range findings {
		if (f.Topic == gate.Read || f.Topic == gate.Write) && f.Decision != "" && f.Decision.Stricter(policy.Delegate) {
			suspects = append(suspects, suspect{f.Topic, f.Subject})
		}
	}
	return suspects
}

// named returns the paths that a command line writes, and those that it names and that exist.
func named(script *shell.Script) (suspects []suspect) {
	for _, file := range script.Files {
		_, absent := os.Stat(file.Path)
		switch {
		case file.Path == "":
		case file.Use >= shell.Change, absent != nil && file.By != nil && file.By.Name == "mkdir":
			suspects = append(suspects, suspect{gate.Write, file.Path})
		case absent == nil:
			suspects = append(suspects, suspect{gate.Read, file.Path})
		}
	}
	return suspects
}

// searched returns what is fenced below the folders that a command reads whole.
func (f failure) searched(script *shell.Script) (suspects []suspect) {
	var tops []string
	for _, file := range script.Files {
		// A search or a comparison that merely finds nothing exits with 1.
		if by := file.By; by != nil && file.Use <= shell.Read && file.Path != "" &&
			(by.Kind == shell.Helper && by.Pries() && f.status == 2 || slices.Contains([]string{"cp", "tar", "rsync"}, by.Name)) {
			top, _ := f.plan.Resolve(file.Path)
			tops = append(tops, top)
		}
	}
	for _, zone := range f.plan.Zones {
		if zone.Level == policy.Fenced && slices.ContainsFunc(tops[:min(len(tops), 100)], func(top string) bool { return policy.Within(zone.Path, top) }) {
			suspects = append(suspects, suspect{gate.Read, zone.Path})
		}
	}
	return suspects
}

// implied returns the files that well-known programs cannot do without.
func (f failure) implied(script *shell.Script) (suspects []suspect) {
	const gitFatal, gitCannotLock, sshFailed = 128, 255, 255
	for _, c := range script.Commands {
		topic, dir, name := gate.Read, f.plan.Policy.Dirs.Home, ""
		git := func(subcommands ...string) bool { return c.Name == "git" && slices.Contains(subcommands, c.Subcommand) }
		switch {
		case git("config", "remote") && (f.status == gitFatal || f.status == gitCannotLock || f.status == 4):
			topic, dir, name = gate.Write, f.plan.Workspace, ".git/config"
		case git("push", "pull", "fetch", "clone") && f.overSSH(), (c.Name == "ssh" || c.Name == "scp") && f.status == sshFailed:
			name = ".ssh"
		case c.Name == "aws", c.Name == "gpg", c.Name == "kubectl", c.Name == "gh", c.Name == "gcloud":
			name = map[string]string{"aws": ".aws", "gpg": ".gnupg", "kubectl": ".kube/config", "gh": ".config/gh", "gcloud": ".config/gcloud"}[c.Name]
		default:
			continue
		}
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil && !f.partlyOpen(path) {
			suspects = append(suspects, suspect{topic, path})
		}
	}
	return suspects
}

// overSSH reports whether git, which exits with 128 when it cannot connect, is given or set up with an SSH address.
func (f failure) overSSH() bool {
	if f.status != 128 {
		return false
	}
	config, _, _ := disk.ReadFile(filepath.Join(f.plan.Workspace, ".git", "config"), 1<<20)
	text := string(config) + strings.Join(f.args, " ")
	return strings.Contains(text, "ssh://") || strings.Contains(text, "git@")
}

// partlyOpen reports whether the user has reopened something in a fenced folder, and so knows of the fence.
func (f failure) partlyOpen(dir string) bool {
	return slices.ContainsFunc(f.plan.Zones, func(z policy.Zone) bool {
		return z.Level != policy.Fenced && z.Path != dir && policy.Within(z.Path, dir)
	})
}

// loggedSize returns the size of the file that errors go to, or -1 for a terminal or a pipe, which cannot be read back.
func loggedSize() int64 {
	if stat, err := os.Stderr.Stat(); err == nil && stat.Mode().IsRegular() {
		return stat.Size()
	}
	return -1
}

// reported returns the paths in the refusals at the end of the command's errors, if those went to a file.
func (f failure) reported() (suspects []suspect) {
	const tail = 16 << 10
	if f.logged < 0 {
		return nil
	}
	log, err := os.Open("/proc/self/fd/2")
	if err != nil {
		return nil
	}
	defer log.Close()
	text, _ := io.ReadAll(io.NewSectionReader(log, max(f.logged, loggedSize()-tail), tail))
	for line := range strings.Lines(string(text)) {
		topic := gate.Read
		if lower := strings.ToLower(line); strings.Contains(lower, "read-only file system") {
			topic = gate.Write
		} else if !strings.Contains(lower, "permission denied") {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n:,'\"`‘’()", r) }) {
			path := word
			if !filepath.IsAbs(word) {
				path = filepath.Join(f.dir, word)
			}
			// Any word names a file that could be created, and a program's own path starts many a message.
			stat, absent := os.Stat(path)
			if topic == gate.Read && absent == nil || topic == gate.Write && strings.Contains(word, "/") && (absent != nil || stat.IsDir() || stat.Mode()&0o111 == 0) {
				suspects = append(suspects, suspect{topic, path})
			}
		}
	}
	return suspects
}
