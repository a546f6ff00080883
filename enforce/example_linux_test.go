package enforce_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/enforce"
	enforcelinux "github.com/paddock-sandbox/paddock/enforce_linux"
	"github.com/paddock-sandbox/paddock/policy"
)

// A service runs a command confined. Importing the Linux backend is all the set-up that it needs.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	workspace, file := filepath.Join(dir, "project"), filepath.Join(dir, "policy.yaml")
	check(os.Mkdir(workspace, 0o700))
	check(os.WriteFile(filepath.Join(workspace, ".env"), []byte("TOKEN=1"), 0o600))
	check(os.WriteFile(file, []byte("noRead: [.env]"), 0o600))

	state := filepath.Join(dir, "state")
	reconciler := enforce.Reconciler{State: state, Backend: enforcelinux.Backend{State: state}}
	command := enforce.Command{
		Args:   []string{"sh", "-c", "touch built && ls && cat .env"},
		Env:    []string{"PATH=/usr/bin:/bin"},
		Stdout: os.Stdout,
		Stderr: os.Stdout,
	}
	status, err := reconciler.Backend.Run(context.Background(), command, func() (*enforce.Plan, error) {
		p, err := policy.Load(file)
		if err != nil {
			return nil, err
		}
		p.Dirs.State = state
		plan, _, err := reconciler.Provision(p, enforce.Request{Workspace: workspace})
		return plan, err
	})
	fmt.Println(status, err)
	// Output:
	// built
	// cat: .env: Permission denied
	// 1 <nil>
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
