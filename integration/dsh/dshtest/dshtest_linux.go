package dshtest

import (
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

// Command returns DSH, to be started in the fixture's workspace with a dummy key.
// A headless turn is Command(f, url, "--profile", "headless", script.Prompt).
func Command(f *sandboxtest.Fixture, modelURL string, args ...string) *exec.Cmd {
	f.T.Helper()
	modules := filepath.Join(sandboxtest.Tools(), "dsh", "node_modules")
	sandboxtest.Need(f.T, filepath.Join(modules, ".bin", "dsh"))
	cmd := f.Command(sandboxtest.Node(f.T), append([]string{filepath.Join(modules, "@deepseek-ai", "dsh", "lib", "bin.js")}, args...)...)
	cmd.Env = append(slices.Clone(cmd.Env), "DEEPSEEK_API_KEY=dummy", "DEEPSEEK_BASE_URL="+modelURL, "DSH_TELEMETRY_DISABLED=1")
	return cmd
}
