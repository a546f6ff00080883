package enforcewindows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

var errRevoked = fmt.Errorf("%w because its access was revoked; run the command again", enforce.ErrStopped)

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

// launch runs the command in the job, and returns its exit code once nothing that it started is
// left. The process exists, but has run none of its code, when confirm is called.
func launch(ctx context.Context, cmd enforce.Command, j *job, token windows.Token, confirm func() error) (int, error) {
	program, err := lookPath(cmd)
	if err != nil {
		return 0, err
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return 0, err
	}
	executable, line, err := commandLine(program, cmd.Args[1:], filepath.Join(system, "cmd.exe"))
	if err != nil {
		return 0, fmt.Errorf("%s %w: %w", cmd.Args[0], enforce.ErrNotExecutable, err)
	}
	stdio := [3]*os.File{cmd.Stdin, cmd.Stdout, cmd.Stderr}
	for i := range stdio {
		if stdio[i] == nil {
			if stdio[i], err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
				return 0, err
			}
			defer stdio[i].Close()
		}
	}
	process, err := j.start(token, executable, line, cmd.Dir, cmd.Env, stdio)
	if err != nil {
		return 0, fmt.Errorf("%s %w: %w", cmd.Args[0], enforce.ErrNotExecutable, err)
	}
	defer windows.CloseHandle(process.Process) //nolint:errcheck // the result is known by then
	defer windows.CloseHandle(process.Thread)  //nolint:errcheck // likewise
	if err := cmp.Or(confirm(), ctx.Err()); err != nil {
		return 0, errors.Join(err, j.end(1))
	}

	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() { endOnRequest(ctx, cmd.Signals, done, j) })
	status, err := wait(process)
	close(done)
	watcher.Wait()
	switch {
	case status == revokedStatus:
		err = errRevoked
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	default:
		reportLeftovers(j, cmd.Notify)
	}
	if err = errors.Join(err, j.end(1)); err != nil && !errors.Is(err, enforce.ErrStopped) {
		err = fmt.Errorf("%w: %w", enforce.ErrStopped, err)
	}
	return int(status), err
}

// endOnRequest ends the job for a cancelled context, or for a signal, since Windows cannot pass one
// on. Ctrl-C is the exception: the command shares the console, so it gets that itself.
func endOnRequest(ctx context.Context, signals <-chan os.Signal, done <-chan struct{}, j *job) {
	for {
		select {
		case <-done:
			return
		case <-ctx.Done():
		case signal, open := <-signals:
			if !open {
				signals = nil
			}
			if !open || signal == os.Interrupt {
				continue
			}
		}
		_ = j.end(128 + uint32(syscall.SIGTERM)) // launch tries again, and reports
		return
	}
}

func reportLeftovers(j *job, notify func(string)) {
	ids, _ := j.processes()
	var names []string
	for _, id := range ids {
		// The console's own helper is none of the command's doing.
		if name, err := processName(id); err == nil && !strings.EqualFold(name, "conhost.exe") {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) > 0 {
		notify("stopped what the command left running: " + strings.Join(slices.Compact(names), ", "))
	}
}

// lookPath finds the program. Unlike Windows it never takes a bare name from the current
// directory, where an earlier command could have put it.
func lookPath(cmd enforce.Command) (string, error) {
	name := cmd.Args[0]
	var places []string
	switch {
	case filepath.IsAbs(name):
		places = []string{name}
	case filepath.VolumeName(name) != "" || name != "" && os.IsPathSeparator(name[0]):
		if full, err := filepath.Abs(name); err == nil {
			places = []string{full}
		}
	case strings.ContainsAny(name, `\/`):
		places = []string{filepath.Join(cmd.Dir, name)}
	case name != "":
		for _, variable := range cmd.Env {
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
	return "", fmt.Errorf("%s: %w", name, enforce.ErrNotFound)
}
