package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/internal/audit"
	"github.com/paddock-sandbox/paddock/internal/service/control"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

// permit gives the policy that a command runs under, and what is opened for it.
type permit func() (*policy.Policy, policy.Opening, error)

// judge decides whether run may start the command. With --checked the host has
// done that, and all the work is left to the permit, which the backend calls
// while it sets up the sandbox.
func (r *runOptions) judge(req gate.Request, args []string) (permit, error) {
	if r.checked {
		return func() (*policy.Policy, policy.Opening, error) {
			p, err := policy.Load(r.policy)
			if err != nil {
				return nil, policy.Opening{}, err
			}
			return p, gate.New(p).Opening(req, args), nil
		}, nil
	}
	p, err := policy.Load(r.policy)
	if err != nil {
		return nil, err
	}
	v := gate.New(p).CheckArgv(req, args)
	record(audit.Decided(v))
	switch {
	case v.Err != nil:
		return nil, v.Err
	case v.Decision == policy.Deny:
		return nil, exitError{statusRefused, errors.New("denied: " + v.Reason + remedy(p, req, v.Deciding()))}
	case v.Decision == policy.Ask:
		approved, how := approve(p.Dirs.State, req, v, args)
		if record(audit.Answered(v, approved, how)); !approved {
			return nil, exitError{statusRefused, fmt.Errorf("denied, %s: %s", how, v.Reason)}
		}
	}
	return func() (*policy.Policy, policy.Opening, error) {
		// An answer can take minutes, in which the policy may have narrowed.
		current, err := p.Current()
		if err != nil || current.Digest() == p.Digest() {
			return current, v.Opening, err
		}
		now := gate.New(current).CheckArgv(req, args)
		if now.Decision.Stricter(policy.Delegate) && now.Reason != v.Reason {
			return nil, policy.Opening{}, exitError{statusRefused, errors.New("denied, since the policy has just changed: " + now.Reason)}
		}
		return current, now.Opening, nil
	}, nil
}

// approve puts an ask to a person. how says who answered, or why nobody did.
func approve(state string, req gate.Request, v gate.Verdict, args []string) (approved bool, how string) {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = enforce.Quote(arg)
	}
	keyboard, screen := openTerminal()
	if keyboard == nil {
		return approveInQueue(state, req, v, strings.Join(quoted, " "))
	}
	fmt.Fprintf(screen, "paddock: %s\npaddock: %s\npaddock: run it, this once? [y/N] ", visible(strings.Join(quoted, " ")), visible(v.Reason))
	answers := make(chan string, 1)
	go func() { answers <- readAnswer(keyboard) }()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return true, "approved on the terminal"
		}
		return false, "not approved on the terminal"
	case <-time.After(control.Patience):
		fmt.Fprintln(screen)
		return false, "no answer on the terminal in 5 minutes"
	}
}

// approveInQueue puts an ask to the service.
func approveInQueue(state string, req gate.Request, v gate.Verdict, command string) (approved bool, how string) {
	call := control.Call{Tool: v.Tool, Subject: command, Reason: v.Reason, Workspace: v.Workspace, Cwd: req.Cwd, From: "paddock run"}
	if req.Mode != "" {
		call.From += " --mode " + string(req.Mode)
	}
	defer time.AfterFunc(time.Second, func() { notify("waiting for approval; answer with `paddock approvals`, or on the page") }).Stop()
	outcome := control.Ask(context.Background(), state, call)
	return outcome.Approved, outcome.How
}

// openTerminal returns the terminal that run was started from, or nil. Piped
// input is the command's, and never an answer.
func openTerminal() (keyboard, screen *os.File) {
	in, out := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		in, out = "CONIN$", "CONOUT$"
	}
	reach := func(standard *os.File, device string) (file *os.File, own bool) {
		if term.IsTerminal(int(standard.Fd())) {
			return standard, true
		}
		file, _ = os.OpenFile(device, os.O_RDWR, 0)
		return file, false
	}
	keyboard, ownKeyboard := reach(os.Stdin, in)
	screen, ownScreen := reach(os.Stderr, out)
	// With neither stream on it, the terminal belongs to some program above, such as an agent host.
	if keyboard == nil || screen == nil || !ownKeyboard && !ownScreen {
		return nil, nil
	}
	return keyboard, screen
}

// readAnswer reads one line, and nothing after it: that is the command's.
func readAnswer(keyboard *os.File) string {
	var line []byte
	for c := make([]byte, 1); ; line = append(line, c[0]) {
		if n, _ := keyboard.Read(c); n == 0 {
			return ""
		}
		if c[0] == '\n' || c[0] == '\r' && runtime.GOOS != "windows" {
			return strings.ToLower(strings.TrimSpace(string(line)))
		}
	}
}
