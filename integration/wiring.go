package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/internal/doctor"
)

// hookMark ends the hook's arguments. Other programs are also called as `PROGRAM hook HOST`.
const hookMark = "for-paddock"

// HookArgs are the arguments with which a host calls paddock's hook.
func (s Setup) HookArgs(host string) []string {
	if s.Policy != "" {
		return []string{"--policy", s.Policy, "hook", host, hookMark}
	}
	return []string{"hook", host, hookMark}
}

// IsHook reports whether a command line is paddock's hook for a host, wherever the program is and whatever its name.
func IsHook(command, host string) bool {
	return strings.HasSuffix(command, " hook "+host+" "+hookMark)
}

// Folder returns a host's folder: where a variable says, or else at a path in the home directory.
func (s Setup) Folder(variable, inHome string) string {
	if dir := os.Getenv(variable); dir != "" {
		dir, _ = filepath.Abs(dir)
		return dir
	}
	return filepath.Join(s.Dirs.Home, inHome)
}

// Projects returns the workspace and the folders above it, up to the root of its repository, from which hosts read project settings.
func (s Setup) Projects() (dirs []string) {
	for dir := s.Workspace; dir != s.Dirs.Home && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dirs
		}
	}
	return dirs[:min(1, len(dirs))]
}

// NeedLinux refuses a host whose wiring rests on a POSIX shell.
func NeedLinux(host string) error {
	if runtime.GOOS != "linux" {
		return errors.New("paddock supports " + host + " on Linux only; on Windows, run it in WSL")
	}
	return nil
}

// OwnFile returns a file of paddock's in a host's folder, with new content. Nil removes it.
func OwnFile(path string, content []byte) (File, error) {
	f, err := Read(path)
	f.After, f.Own, f.Prune = content, true, filepath.Dir(filepath.Dir(path))
	return f, err
}

// ShellScript returns the file that a host runs in place of a shell. A host passes it no arguments of ours.
func (s Setup) ShellScript(path, host string) (File, error) {
	const text = "#!/bin/sh\n# Written by `paddock install %s`: the host runs its commands through this file.\nexec %s shell %[1]s \"$@\"\n"
	f, err := OwnFile(path, fmt.Appendf(nil, text, host, enforce.Quote(s.Binary)))
	f.Perm = 0o700
	return f, err
}

// Checkup collects what doctor finds about one host.
type Checkup struct {
	Host     string
	findings []doctor.Finding
}

// Fail reports wiring that does not work.
func (c *Checkup) Fail(format string, args ...any) { c.add(doctor.Failed, format, args...) }

// Warn reports something that the user should know.
func (c *Checkup) Warn(format string, args ...any) { c.add(doctor.Warning, format, args...) }

func (c *Checkup) add(status doctor.Status, format string, args ...any) {
	c.findings = append(c.findings, doctor.Finding{Subject: c.Host, Status: status, Text: fmt.Sprintf(format, args...)})
}

// Current fails the checkup unless installing would change none of the host's files.
func (c *Checkup) Current(install Change, err error) {
	if err != nil {
		c.Fail("%v", err)
		return
	}
	var stale []string
	for _, f := range install.Files {
		info, err := os.Stat(f.Path)
		if !same(f.Before, f.After) || err == nil && f.Perm&^info.Mode()&0o100 != 0 {
			stale = append(stale, f.Path)
		}
	}
	if len(stale) > 0 {
		c.Fail("the wiring in %s is missing, changed, or for another paddock program or policy; run `paddock install %s`", strings.Join(stale, " and "), c.Host)
	}
}

// Findings returns what was found, which is that all is well if nothing failed.
func (c *Checkup) Findings() []doctor.Finding {
	if !slices.ContainsFunc(c.findings, func(f doctor.Finding) bool { return f.Status == doctor.Failed }) {
		c.add(doctor.OK, "its tool calls go through the gate, and its commands run confined")
	}
	return c.findings
}

// Unwired is what doctor says of a host that paddock is not installed in: nothing, unless its program is on this machine.
func Unwired(host, program string) []doctor.Finding {
	if _, err := exec.LookPath(program); err != nil {
		return nil
	}
	return doctor.Warnings(host, []string{"it is not under the policy; run `paddock install " + host + "`"})
}

// Version checks the version of a host's program. Below oldest the wiring fails, and from
// broken on (if set). A version past the tested one gets a warning.
func (c *Checkup) Version(program, oldest, tested, broken string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, program, "--version").Output()
	version := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(out))
	compare := func(other string) int { return slices.Compare(numbers(version), numbers(other)) }
	switch {
	case err != nil || version == "":
		c.Warn("cannot run `%s --version`, so its version was not checked", program)
	case compare(oldest) < 0:
		c.Fail("version %s lets a call through when a hook fails; update it to %s or later", version, oldest)
	case broken != "" && compare(broken) >= 0:
		c.Fail("version %s does not load paddock's plugin; use a version below %s, such as %s", version, broken, tested)
	case slices.Compare(numbers(version)[:2], numbers(tested)[:2]) > 0:
		c.Warn("version %s is newer than %s, which paddock was tested with; check that its calls show in `paddock log`", version, tested)
	}
}

func numbers(version string) (parts []int) {
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}
