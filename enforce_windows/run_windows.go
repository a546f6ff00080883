package enforcewindows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
	"github.com/paddock-sandbox/paddock/policy"
)

// New returns the backend for a state folder. notify, which may be nil, gets the progress of long
// edits and what else the user should be told.
func New(state string, notify func(message string)) *Backend {
	if notify == nil {
		notify = func(string) {}
	}
	return &Backend{state, editor{systemFor(state), notify}}
}

func systemFor(state string) win32 { return win32{filepath.Join(state, "running")} }

// Run implements [enforce.Backend]. The status is the command's 32-bit exit code.
func (b *Backend) Run(ctx context.Context, cmd enforce.Command, provision func() (*enforce.Plan, error)) (int, error) {
	if len(cmd.Args) == 0 {
		return 0, enforce.ErrNotFound
	}
	// Nothing is edited on a system that would not confine the command anyway.
	token, err := confinedToken([]descriptor.SID{scratchSID("")})
	if err != nil {
		return 0, err
	}
	token.Close()
	return b.run(ctx, cmd, provision, confinedToken)
}

func (b *Backend) run(ctx context.Context, cmd enforce.Command, provision func() (*enforce.Plan, error), newToken func([]descriptor.SID) (windows.Token, error)) (int, error) {
	plan, err := provision()
	if err != nil {
		return 0, err
	}
	defer plan.Close()
	release, err := hold(plan)
	defer release()
	if err != nil {
		return 0, err
	}
	sids := writers(plan)
	token, err := newToken(sids)
	if err != nil {
		return 0, err
	}
	defer token.Close()
	j, err := systemFor(b.state).newJob(marker{Writers: sids, Sandbox: enforce.Sandbox{
		PID: os.Getpid(), Workspace: plan.Workspace, Policy: plan.Policy.File, Backend: "windows", Program: cmd.Args[0], Started: time.Now(),
	}})
	if err != nil {
		return 0, err
	}
	defer j.close()

	// The plan moves TMP and TEMP only if they are set, and Windows falls back to a folder that is not writable.
	cmd.Dir, cmd.Env = cmp.Or(cmd.Dir, plan.Workspace), plan.Environ(append([]string{"TMP=.", "TEMP=."}, cmd.Env...))
	if cmd.Notify == nil {
		cmd.Notify = b.notify
	}
	// Once the process exists, any revocation ends it. This catches one that came just before.
	return launch(ctx, cmd, j, token, func() error {
		quiet := &Backend{b.state, editor{b.sys, func(string) {}}}
		_, err := enforce.Reconciler{State: b.state, Backend: quiet}.Ensure(plan)
		return err
	})
}

// hold pins what the plan's labels cannot keep in place.
func hold(plan *enforce.Plan) (release func(), err error) {
	var held []secured
	release = func() {
		for _, pinned := range held {
			pinned.close()
		}
	}
	add := func(path string) (secured, bool) {
		pinned, pinErr := pin(path)
		if pinErr == nil {
			held = append(held, pinned)
		} else if !errors.Is(pinErr, fs.ErrNotExist) {
			err = cmp.Or(err, fmt.Errorf("cannot keep %s from being renamed while the command runs: %w", path, pinErr))
		}
		return pinned, pinErr == nil
	}
	dirs, links := pins(plan)
	for _, link := range links {
		add(link)
	}
	loose := map[string]bool{}
	for _, dir := range dirs {
		if pinned, ok := add(dir); ok {
			d, readErr := pinned.read()
			loose[dir] = readErr != nil || letsChildrenBeDeleted(d)
		}
	}
	for _, z := range plan.Zones {
		if z.Level != policy.Writable && loose[filepath.Dir(z.Path)] {
			add(z.Path)
		}
	}
	return release, err
}
