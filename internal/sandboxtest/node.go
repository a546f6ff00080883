package sandboxtest

import (
	"path/filepath"
	"testing"
)

// Node returns the path of the Node 24 that `make test` installs.
func Node(t testing.TB) string {
	t.Helper()
	return Need(t, filepath.Join(Tools(), "node-24", "bin", "node"))
}
