package enforcewindows

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

// TestUnderWine runs this package's Windows tests, with the real paddock.exe, in a Wine prefix of their own.
func TestUnderWine(t *testing.T) {
	const wine, server = "/usr/lib/wine/wine64", "/usr/lib/wine/wineserver64" // Debian's
	sandboxtest.Need(t, wine)
	forwarder, err := os.ReadFile(sandboxtest.Need(t, filepath.Join(sandboxtest.Tools(), "wine", "bcryptprimitives.dll")))
	if err != nil {
		t.Fatal(err)
	}

	prefix := t.TempDir()
	drive := filepath.Join(prefix, "drive_c")
	// Output goes through a file, because Wine's services inherit it and would hold a pipe open.
	run := func(env []string, program string, args ...string) (string, error) {
		log, err := os.CreateTemp(prefix, "log")
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()
		cmd := exec.Command(program, args...)
		cmd.Env, cmd.Stdout, cmd.Stderr = env, log, log
		err = cmd.Run()
		out, readErr := os.ReadFile(log.Name())
		return string(out), errors.Join(err, readErr)
	}
	prepare := func(env []string, program string, args ...string) {
		if out, err := run(env, program, args...); err != nil {
			t.Fatalf("%s %s: %v\n%s", program, args, err, out)
		}
	}
	build := append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0")
	prepare(build, "go", "test", "-c", "-vet=off", "-o", drive+"/tests.exe")
	prepare(build, "go", "build", "-buildvcs=false", "-o", drive+"/paddock.exe", "../cmd/paddock")

	env := []string{
		"WINEPREFIX=" + prefix, "HOME=" + prefix, "PATH=/usr/bin:/bin", "LC_ALL=C.UTF-8", "WINEDEBUG=-all",
		"WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=", `PADDOCK_EXE=C:\paddock.exe`,
	}
	// The server is this prefix's own. Should the test be killed, it leaves by itself once it is idle.
	prepare(env, server, "--persistent=20")
	t.Cleanup(func() {
		_, _ = run(env, server, "--kill")
		_, _ = run(env, server, "--wait")
	})
	prepare(env, wine, "wineboot", "--init")
	if err := os.WriteFile(drive+"/windows/system32/bcryptprimitives.dll", forwarder, 0o600); err != nil {
		t.Fatal(err)
	}

	out, err := run(env, wine, `C:\tests.exe`, "-test.v", "-test.timeout=15m")
	results := regexp.MustCompile(`(?ms)^=== RUN   (\w+)\r?$(.*?)^--- (PASS|FAIL|SKIP)`).FindAllStringSubmatch(out, -1)
	for _, result := range results {
		t.Run(result[1], func(t *testing.T) {
			if result[3] == "SKIP" && strings.Contains(result[2], "needs real Windows") {
				t.Skip("needs real Windows")
			} else if result[3] != "PASS" {
				t.Error(result[2])
			}
		})
	}
	if !t.Failed() && (err != nil || len(results) == 0) {
		t.Errorf("%v\n%s", err, out)
	}
}
