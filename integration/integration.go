// Package integration is what the agent hosts have in common. Each host is a package below it.
//
// A [Host] only reads: it says what should change, and [Change.Apply] does it.
// So a dry run shows exactly what the real one does.
package integration

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/doctor"
	"github.com/paddock-sandbox/paddock/policy"
)

// Host is an agent program that paddock can be wired into.
type Host interface {
	// Name is what the user types after `paddock install`.
	Name() string
	// Install returns the wiring. Files that already hold it are left alone.
	Install(Setup) (Change, error)
	// Uninstall undoes Install.
	Uninstall(Setup) (Change, error)
	// Import converts the host's own rules.
	Import(Setup) (Change, error)
	// Check says whether the wiring works. It finds nothing if the host is not on this machine.
	Check(Setup) []doctor.Finding
}

// Setup is where a host is wired, and to what.
type Setup struct {
	Dirs      policy.Dirs
	Binary    string // this program, as an absolute path
	Policy    string // the policy file if the user named one, as an absolute path
	Workspace string // the project whose own settings are read, as an absolute path
	Profile   string // the value of --profile
}

// NewSetup describes this process. Any argument may be empty.
func NewSetup(policyFile, workspace, profile string) (Setup, error) {
	file, dirs, err := policy.Locate(policyFile)
	if err != nil {
		return Setup{}, err
	}
	s := Setup{Dirs: dirs, Profile: profile}
	if file != dirs.DefaultFile() {
		s.Policy = file
	}
	if s.Binary, err = os.Executable(); err != nil {
		return s, fmt.Errorf("cannot find the paddock program: %w", err)
	}
	s.Workspace, err = filepath.Abs(workspace)
	return s, err
}
