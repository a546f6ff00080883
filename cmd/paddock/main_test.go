package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// TestScripts runs testdata/*.txtar against the real program. Each starts in $WORK/ws,
// with $WORK/home as its home and $WORK/policy.yaml, if it has one, as its policy.
func TestScripts(t *testing.T) {
	bin := filepath.Dir(sandboxtest.Binary(t))
	if runtime.GOOS == "linux" {
		t.Setenv("GOTMPDIR", "/var/tmp") // a sandbox replaces /tmp, so a refusal there would show nothing
	}
	t.Run("testdata", func(t *testing.T) {
		testscript.Run(t, testscript.Params{
			Dir:                 "testdata",
			RequireExplicitExec: true,
			Setup: func(env *testscript.Env) error {
				home, policy := filepath.Join(env.WorkDir, "home"), filepath.Join(env.WorkDir, "policy.yaml")
				env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
				env.Setenv("HOME", home)
				env.Setenv("USERPROFILE", home)
				env.Setenv("PADDOCK_STATE_DIR", filepath.Join(env.WorkDir, "state"))
				if _, err := os.Stat(policy); err == nil {
					env.Setenv("PADDOCK_POLICY", policy)
				}
				env.Cd = filepath.Join(env.WorkDir, "ws")
				if err := os.MkdirAll(home, 0o755); err != nil {
					return err
				}
				return os.MkdirAll(env.Cd, 0o755)
			},
		})
	})
}
