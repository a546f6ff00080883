package hosttest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/modeltest"
	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
	"github.com/paddock-sandbox/paddock/internal/service/control"
)

const (
	offlineVariable = "PADDOCK_TEST_OFFLINE"
	spareFolder     = "/media" // every system has it, and no test needs it
)

// Main runs a package's tests in a network namespace of their own. Call it from TestMain.
func Main(m *testing.M) {
	if bwrap, err := exec.LookPath("bwrap"); err == nil && os.Getenv(offlineVariable) == "" {
		args := []string{"bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"}
		if os.Geteuid() == 0 { // the unprivileged user cannot enter root's home
			args = append(args, "--bind-try", sandboxtest.Tools(), spareFolder, "--setenv", "PADDOCK_TOOLS", spareFolder)
		}
		panic(syscall.Exec(bwrap, append(args, os.Args...), append(os.Environ(), offlineVariable+"=1")))
	}
	sandboxtest.Main(m)
}

// Secret is in every fenced file. A step fails if it reaches the model, unless the step expects it.
const Secret = "hunter2"

// startPolicy is what an agent starts with.
const startPolicy = `
allowedDirs: [$ROOT/trusted]
noWrite: [$ROOT/trusted/locked]
noRead: [.env, $ROOT/ws/vault, '*.key', {pattern: '*.crt', action: ask}]
commands:
  rules:
    - {pattern: 'rm -rf *', action: deny, reason: use git clean}
    - {pattern: 'touch asked*', action: ask}
    - {pattern: 'tac *', action: allow, allowRead: [~/.aws]}
`

// Agent is a host in a scratch home, with a project and a model.
type Agent struct {
	*sandboxtest.Fixture
	Host  Host
	Model *modeltest.Model
}

// Stock returns a host that paddock is not installed in.
func Stock(t *testing.T, host Host) *Agent {
	t.Helper()
	return stockIn(t, sandboxtest.New(t), host)
}

func stockIn(t *testing.T, f *sandboxtest.Fixture, host Host) *Agent {
	t.Helper()
	sandboxtest.Need(t, "bwrap") // or else Main has not cut off the network
	a := &Agent{f, host, modeltest.New(t)}
	a.Policy(startPolicy)
	fenced := "word " + Secret + "\n"
	a.Write("bin/", "", "tmp/", "", "trusted/locked/", "", "ws/open.txt", "word public\n", "ws/sub/more.txt", "word also\n",
		"home/.ssh/id", fenced, "home/.aws/config", fenced, "ws/.env", "WORD="+Secret+"\nPADDOCK_POLICY=no-host-may-load-this\n", "ws/vault/hidden.txt", fenced, "ws/site.crt", fenced,
		"ws/sub/an odd, {name}.key", fenced, "outside/deep/far.key", fenced, "outside/deep/far.txt", "word far\n")
	a.Outside("git init -q . && ln -s $ROOT/home/.ssh/id link && ln -s $(command -v paddock) $ROOT/bin")
	a.Env = append(a.Env, "SHELL=/bin/bash", "DEPLOY_TOKEN="+Secret, "PATH="+a.Path("bin")+":/usr/bin:/bin")
	host.prepare(a)
	return a
}

// Wired returns a host that paddock is installed in.
func Wired(t *testing.T, host Host) *Agent {
	t.Helper()
	a := Stock(t, host)
	a.Install()
	return a
}

// Install wires paddock into the host.
func (a *Agent) Install() {
	a.T.Helper()
	a.Paddock("install", a.Host.Name).Succeeds()
}

// diagnosis returns what doctor says about the host, one "status: text" a line.
func (a *Agent) diagnosis() string {
	a.T.Helper()
	var report struct {
		Checks []struct{ Subject, Status, Text string }
	}
	a.Must(json.Unmarshal([]byte(a.Paddock("doctor", "--json").Stdout), &report))
	var text strings.Builder
	for _, c := range report.Checks {
		if c.Subject == a.Host.Name {
			fmt.Fprintf(&text, "%s: %s\n", c.Status, c.Text)
		}
	}
	return text.String()
}

// Diagnoses fails the test unless doctor says this about the host.
func (a *Agent) Diagnoses(pattern string) {
	a.T.Helper()
	if got := a.diagnosis(); !regexp.MustCompile(pattern).MatchString(got) {
		a.T.Errorf("doctor says:\n%swant %s", got, pattern)
	}
}

// person staffs the approval queue, and approves the calls whose subject holds one of the texts.
// The function that it returns lists the subjects that were asked about.
func (a *Agent) person(approves ...string) (asked func() []string) {
	server, err := control.Listen(a.Path("home/.local/state/paddock"))
	a.Must(err)
	var mu sync.Mutex
	var subjects []string
	server.Queue.Changed = func() {
		for _, call := range server.Queue.List() {
			mu.Lock()
			subjects = append(subjects, call.Subject)
			mu.Unlock()
			approve := slices.ContainsFunc(approves, func(text string) bool { return strings.Contains(call.Subject, text) })
			_ = server.Queue.Answer(call.ID, approve, "by the test") // the step's result tells
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx, "") })
	a.T.Cleanup(func() {
		cancel()
		serving.Wait()
		server.Close()
	})
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(subjects)
	}
}
