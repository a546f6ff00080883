package gate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate/shell"
)

// resolve makes a path absolute without cleaning it, since a link may stand before a "..".
func resolve(dir, path string) string {
	switch {
	case path == "":
		return dir
	case filepath.IsAbs(path):
		return path
	case os.IsPathSeparator(path[0]):
		return filepath.VolumeName(dir) + path
	case filepath.VolumeName(path) != "": // C:name starts at that drive's current directory
		drive := filepath.VolumeName(path)
		if !strings.EqualFold(drive, filepath.VolumeName(dir)) {
			dir = drive + string(filepath.Separator)
		}
		return resolve(dir, path[len(drive):])
	}
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + path
}

// readings judges a path as the kernel reads it and, since hosts may collapse
// ".." before they follow links, also as they would.
func readings(path string, access func(string) (policy.Access, error)) ([]policy.Access, error) {
	const longest = 32 << 10
	if len(path) > longest || strings.Contains(path, "\x00") {
		return nil, errors.New("a path is longer than 32 KiB or holds a NUL character")
	}
	paths := []string{path}
	if strings.Contains(path, "..") {
		paths = append(paths, filepath.Clean(path))
	}
	if translated, ok := posixDrive(path); ok {
		paths = append(paths, translated)
	}
	all := make([]policy.Access, len(paths))
	for i, path := range paths {
		var err error
		if all[i], err = access(path); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// posixDrive reads a Windows path that was written as /c/dir, /cygdrive/c/dir or
// /mnt/c/dir the way Git Bash, Cygwin, WSL and some hosts' file tools do.
func posixDrive(path string) (string, bool) {
	volume := filepath.VolumeName(path)
	if volume == "" || !strings.HasPrefix(path[len(volume):], "/") {
		return "", false
	}
	rest := filepath.ToSlash(filepath.Clean(path[len(volume):]))
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, "/cygdrive"), "/mnt") + "/"
	if len(rest) < 3 || rest[0] != '/' || rest[2] != '/' {
		return "", false
	}
	return rest[1:2] + ":" + rest[2:], true
}

func fenced(topic Topic, a policy.Access, rule *policy.Rule) Finding {
	f := Finding{Subject: a.Path, Topic: topic, Decision: policy.Deny, Rule: rule.String(), Line: rule.Line, Kernel: a.Exists}
	f.Why = fmt.Sprintf("fenced by %s. Do not try another way to reach it; go on without it, or ask the user for what you need", rule)
	if rule.Ask {
		f.Decision, f.Why = policy.Ask, fmt.Sprintf("opening it needs approval, by %s", rule)
	}
	return f
}

func locked(a policy.Access) Finding {
	return Finding{
		Subject: a.Path, Topic: Write, Decision: policy.Deny, Rule: a.Lock.String(), Line: a.Lock.Line, Kernel: a.Exists,
		Why: fmt.Sprintf("read-only by %s. Leave it as it is, or ask the user to change it", a.Lock),
	}
}

// ofProcess reports whether any of the paths is in a process's folder in /proc. A file tool runs in
// the host, whose keys are there, and the links there lead elsewhere for it than for the gate.
func ofProcess(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		rest, ok := strings.CutPrefix(filepath.Clean(path), "/proc/")
		name, _, _ := strings.Cut(rest, "/")
		return ok && (name == "self" || name == "thread-self" || strings.Trim(name, "0123456789") == "")
	})
}

func processFile(topic Topic, path string) Finding {
	return Finding{Subject: path, Topic: topic, Decision: policy.Deny, Why: "file tools cannot open a process's files, which hold its secrets. A command sees its own"}
}

// newByName reports whether a path does not exist and only its name is fenced: there is no secret there yet.
func newByName(s *policy.Scope, a policy.Access) bool {
	if a.Exists || slices.ContainsFunc(a.Fences, func(r *policy.Rule) bool { return !r.ByName() }) {
		return false
	}
	dir := filepath.Dir(a.Path)
	for _, err := os.Lstat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Lstat(dir) {
		dir = filepath.Dir(dir)
	}
	parent, err := s.ReadAccess(dir)
	return err == nil && len(parent.Fences) == 0
}

// readPath judges a path that a tool reads, lists or searches.
func (c *call) readPath(path string, by policy.Reader) error {
	s, err := c.scope(c.Mode, nil)
	if err != nil {
		return err
	}
	all, err := readings(path, s.ReadAccess)
	if err != nil {
		return err
	}
	for _, a := range all {
		switch rule := s.Fence(a, by); {
		case by != policy.ByCommand && ofProcess(path, a.Path):
			c.add(processFile(Read, path))
		case rule != nil:
			c.add(fenced(Read, a, rule))
		default:
			c.add(Finding{Subject: a.Path, Topic: Read, Decision: policy.Delegate, Why: "no fence covers it"})
		}
	}
	return nil
}

// writePath judges a path that a tool creates, overwrites or edits.
func (c *call) writePath(path string) error {
	s, err := c.scope(c.runMode(), nil)
	if err != nil {
		return err
	}
	all, err := readings(path, s.Access)
	if err != nil {
		return err
	}
	for _, a := range all {
		if rule := s.Fence(a, policy.ByTool); rule != nil && !newByName(s, a) {
			c.add(fenced(Write, a, rule))
		}
		if ofProcess(path, a.Path) {
			c.add(processFile(Write, path))
		}
		c.add(c.writing(s, a))
	}
	return nil
}

// writing judges a write by everything but the fences.
func (c *call) writing(s *policy.Scope, a policy.Access) Finding {
	a.Fences = nil
	f := Finding{Subject: a.Path, Topic: Write, Decision: policy.Delegate, Kernel: true}
	switch level, rule := s.Level(a); {
	case a.Lock != nil:
		return locked(a)
	case level == policy.Writable && rule == nil:
		f.Why = "the mode is " + string(s.Mode)
	case level == policy.Writable:
		f.Rule, f.Line, f.Why = rule.String(), rule.Line, fmt.Sprintf("writable (%s)", rule)
		if rule.Kind == policy.AllowedDirs {
			f.Decision = policy.Allow
		}
	case c.verdict.Escalation != "":
		f.Decision, f.Why = policy.Ask, "it is outside the writable places"
	case s.Mode == policy.ReadOnly:
		f.Decision, f.Why = policy.Deny, "the mode is read-only. Describe the change instead, or ask for a wider mode with sandbox_permissions"
	default:
		f.Decision = policy.Deny
		f.Why = fmt.Sprintf("it is outside the workspace and allowedDirs. Write in the workspace or in %s, or ask the user to run `paddock trust` on its folder", s.Scratch.Temp())
	}
	return f
}

// commandFile judges a path that a command line names. opened is the rule whose openings apply to it, if any.
func (c *call) commandFile(f shell.File, opened *policy.CommandRule) error {
	if f.Path == "" {
		if f.Use == shell.Redirect {
			c.add(Finding{Decision: policy.Delegate, Kernel: true, Why: "output goes to a place that cannot be known"})
		}
		return nil
	}
	if isStream(f.Path) {
		return nil
	}
	s, err := c.scope(c.runMode(), opened)
	if err != nil {
		return err
	}
	topic, access := Read, s.ReadAccess
	if f.Use >= shell.Change {
		topic, access = Write, s.Access
	}
	all, err := readings(f.Path, access)
	if err != nil {
		if _, absent := os.Stat(f.Path); absent != nil && f.Use == shell.Mention {
			return nil // it is no path after all
		}
		return err
	}
	for _, a := range all {
		if rule := s.Fence(a, policy.ByCommand); rule != nil && (f.Use == shell.Read || !newByName(s, a)) {
			c.add(fenced(topic, a, rule))
			if rule.Ask {
				c.verdict.Opening.Approved = append(c.verdict.Opening.Approved, a.Path)
			}
		}
		if topic == Write && a.Lock != nil {
			c.add(locked(a))
		}
	}
	if f.Use == shell.Redirect {
		return c.redirection(f.Path)
	}
	return nil
}

// redirection keeps a line from being allowed if it writes where the sandbox
// cannot. An escalation does not count: no rule has approved this write.
func (c *call) redirection(path string) error {
	s, err := c.scope(c.Mode, nil)
	if err != nil {
		return err
	}
	a, err := s.Access(path)
	if err != nil {
		return err
	}
	a.Fences = nil
	if level, _ := s.Level(a); level != policy.Writable && !inScratch(s, a.Path) {
		c.add(Finding{Subject: a.Path, Topic: Write, Decision: policy.Delegate, Kernel: true, Why: "the sandbox cannot write there"})
	}
	return nil
}

func isStream(path string) bool {
	name, ok := strings.CutPrefix(path[len(filepath.VolumeName(path)):], "/dev/")
	fd, isFD := strings.CutPrefix(name, "fd/")
	return ok && (slices.Contains([]string{"null", "zero", "stdin", "stdout", "stderr", "tty", "random", "urandom"}, name) ||
		isFD && strings.Trim(fd, "0123456789") == "")
}

// inScratch reports whether a command that writes path reaches the sandbox's own /tmp or /dev/shm.
func inScratch(s *policy.Scope, path string) bool {
	if runtime.GOOS != "linux" {
		return false
	}
	rest, ok := strings.CutPrefix(filepath.Dir(path)+"/", "/tmp/")
	if !ok || rest == "" {
		return ok || strings.HasPrefix(path, "/dev/shm/")
	}
	// A folder that only the host's /tmp has is not there for the command.
	_, inside := os.Stat(filepath.Join(s.Scratch.Temp(), rest))
	_, outside := os.Stat(filepath.Dir(path))
	return inside == nil || outside != nil
}

// Filter says which results of a search the model may see. req is the grep or
// glob call; relative paths start at its working directory. A result that needs
// approval is kept only if the search itself did.
func (g *Gate) Filter(req Request, paths []string) (keep []bool, err error) {
	c, s, err := g.beginScope(req)
	if err != nil {
		return nil, err
	}
	start, err := c.directory("path")
	if err != nil {
		return nil, err
	}
	root, err := s.ReadAccess(start)
	if err != nil {
		return nil, err
	}
	by := searcher(req.Tool)
	hidden := func(a policy.Access) bool {
		rule := s.Fence(a, by)
		return ofProcess(a.Path) || rule != nil && (!rule.Ask || rule != s.Fence(root, by) || !policy.Within(a.Path, root.Path))
	}
	keep = make([]bool, len(paths))
	for i, path := range paths {
		if i > 0 && path == paths[i-1] { // grep gives a file once for each match
			keep[i] = keep[i-1]
			continue
		}
		all, err := readings(resolve(c.Cwd, path), s.ReadAccess)
		keep[i] = err == nil && !slices.ContainsFunc(all, hidden)
	}
	return keep, nil
}
