package enforcewindows

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// A launch is one command, ready to start.
type launch struct {
	argv   []string
	dir    string
	env    []string
	stdio  [3]*os.File
	notify func(string)
}

var errRevoked = errors.New("the command was stopped because one of its grants was revoked; run it again")

// confinedToken returns a restricted token only if Windows reports back the restrictions that were asked for.
func confinedToken(writers []descriptor.SID) (windows.Token, error) {
	token, asked, err := restrictedToken(writers)
	if err != nil {
		return 0, fmt.Errorf("cannot make a restricted token: %w", err)
	}
	level, got, err := readToken(token)
	if err == nil {
		err = checkToken(level, got, asked)
	}
	if err != nil {
		token.Close()
		return 0, fmt.Errorf("this system does not restrict the sandbox's token, as Wine does not, so the command was not started: %w", err)
	}
	return token, nil
}

// run runs the command in the job, and returns its exit code once nothing that it started is left.
func (l launch) run(j *job, token windows.Token) (int, error) {
	program, err := l.lookPath()
	if err != nil {
		return 0, err
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return 0, err
	}
	executable, line, err := commandLine(program, l.argv[1:], filepath.Join(system, "cmd.exe"))
	if err != nil {
		return 0, err
	}
	// The command shares the console, and so gets Ctrl-C itself. paddock waits to see what it makes of it.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	process, err := j.start(token, executable, line, l.dir, l.env, l.stdio)
	if err != nil {
		return 0, err
	}
	status, err := wait(process)
	if status == revokedStatus {
		return 0, errRevoked
	}
	l.reportLeftovers(j)
	return int(status), errors.Join(err, j.end(1))
}

func (l launch) reportLeftovers(j *job) {
	ids, _ := j.processes()
	var names []string
	for _, id := range ids {
		// The console's own helper is none of the command's doing.
		if name, err := processName(id); err == nil && !strings.EqualFold(name, "conhost.exe") {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		l.notify("stopped what the command left running: " + strings.Join(slices.Compact(names), ", "))
	}
}

// lookPath finds the program. Unlike Windows it never takes a bare name from the current
// directory, where an earlier command could have put it.
func (l launch) lookPath() (string, error) {
	name := l.argv[0]
	var places []string
	switch {
	case filepath.IsAbs(name):
		places = []string{name}
	case filepath.VolumeName(name) != "" || name != "" && os.IsPathSeparator(name[0]):
		if full, err := filepath.Abs(name); err == nil {
			places = []string{full}
		}
	case strings.ContainsAny(name, `\/`):
		places = []string{filepath.Join(l.dir, name)}
	case name != "":
		for _, variable := range l.env {
			if key, value, _ := strings.Cut(variable, "="); strings.EqualFold(key, "PATH") {
				for _, dir := range filepath.SplitList(value) {
					places = append(places, filepath.Join(dir, name))
				}
			}
		}
	}
	for _, place := range places {
		if program, err := exec.LookPath(place); err == nil && filepath.IsAbs(place) {
			return filepath.Clean(program), nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}
