package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce"
	enforcelinux "github.com/paddock-sandbox/paddock/enforce_linux"
	"github.com/paddock-sandbox/paddock/enforce_linux/pid1"
)

// backends are those that auto chooses from, in order.
var backends = []string{string(enforcelinux.Native), string(enforcelinux.Bwrap)}

func newBackend(name, state string) (enforce.Backend, error) {
	if name != string(enforcelinux.Auto) && !slices.Contains(backends, name) {
		return nil, fmt.Errorf("unknown backend %q; use auto, native or bwrap", name)
	}
	return enforcelinux.Backend{State: state, Method: enforcelinux.Method(name), Notify: notify}, nil
}

// forwardSignals catches the signals that are the command's to handle. Until it has, they end paddock, and so the sandbox.
func forwardSignals(signals chan<- os.Signal) { go pid1.Listen(signals) }

func bwrapArgs(plan *enforce.Plan) ([]string, error) { return enforcelinux.BwrapArgs(plan) }

// gaps says what this system cannot enforce in full.
func gaps() []string { return enforcelinux.Gaps() }

// refusal is nil because Linux can enforce every plan.
func refusal(*enforce.Plan) error { return nil }

func (*options) revokeOrphans(string, bool) error {
	return errors.New("--orphans is for Windows; on Linux a grant leaves nothing on disk")
}
