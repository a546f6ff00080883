package service_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
	"github.com/paddock-sandbox/paddock/internal/service/control"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// served is a scratch home with the real service running in it.
type served struct {
	*sandboxtest.Fixture
	cmd             *exec.Cmd
	address, secret string
	stop            func() // ends it as systemd does, and wants status 0
}

func newHome(t *testing.T, policy string) *sandboxtest.Fixture {
	t.Parallel()
	f := sandboxtest.New(t)
	f.Policy(policy)
	return f
}

func serve(f *sandboxtest.Fixture, flags ...string) *served {
	f.T.Helper()
	return serveWith(f, "paddock", append([]string{"serve"}, flags...)...)
}

// serveWith starts the service, and waits as systemd does until it says that it is ready.
func serveWith(f *sandboxtest.Fixture, program string, args ...string) *served {
	f.T.Helper()
	os.Remove(f.Path("notify"))
	ready, err := net.ListenPacket("unixgram", f.Path("notify"))
	f.Must(err)
	defer ready.Close()
	log, err := os.Create(f.Path("log"))
	f.Must(err)
	defer log.Close()

	s := &served{Fixture: f, cmd: f.Command(program, args...)}
	s.cmd.Env, s.cmd.Dir, s.cmd.Stderr = append(slices.Clip(f.Env), "NOTIFY_SOCKET="+f.Path("notify")), "/", log
	f.Must(s.cmd.Start())
	s.stop = sync.OnceFunc(func() {
		if s.cmd.ProcessState == nil {
			_ = s.cmd.Process.Signal(syscall.SIGTERM)
			if err := s.cmd.Wait(); err != nil {
				f.T.Errorf("the service ended with %v: %s", err, f.Read("log"))
			}
		}
	})
	f.T.Cleanup(s.stop)

	message := make([]byte, 64)
	f.Must(ready.SetDeadline(time.Now().Add(time.Minute)))
	if n, _, err := ready.ReadFrom(message); err != nil || string(message[:n]) != "READY=1" {
		f.T.Fatalf("the service is not ready: %v: %s", err, f.Read("log"))
	}
	s.address, s.secret, _ = strings.Cut(strings.TrimSpace(f.Paddock("ui").Succeeds().Stdout), "#")
	return s
}

func (s *served) state() string { return s.Path("home/.local/state/paddock") }

// call uses the API: with GET if there is no body. It decodes the reply into out.
func (s *served) call(name string, body, out any) (code int, text string) {
	s.T.Helper()
	method, encoded := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		encoded, _ = json.Marshal(body)
	}
	req, err := http.NewRequest(method, s.address+"api/"+name, bytes.NewReader(encoded))
	s.Must(err)
	req.Header.Set("Authorization", "Bearer "+s.secret)
	response, err := http.DefaultClient.Do(req)
	s.Must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if s.Must(err); out != nil {
		s.Must(json.Unmarshal(reply, out))
	}
	return response.StatusCode, string(reply)
}

type status struct {
	enforce.Status
	Revision, Error, Failure string
	Generation               int
	Workspaces               []string
}

func (s *served) status() (got status) {
	s.T.Helper()
	if code, text := s.call("status", nil, &got); code != http.StatusOK {
		s.T.Fatal(code, text)
	}
	return got
}

// granted lists what the ledger has, without asking the service.
func (s *served) granted() (names []string) {
	ledger, err := enforce.ReadLedger(s.state())
	s.Must(err)
	for _, e := range ledger.Entries {
		name := strings.TrimPrefix(e.Path, s.Root+"/")
		if e.State != enforce.Standing {
			name += " (" + string(e.State) + ")"
		}
		names = append(names, name)
	}
	return names
}

func (s *served) grants(names ...string) {
	s.T.Helper()
	sandboxtest.Eventually(s.T, "the grants are "+strings.Join(names, ", "), func() bool { return slices.Equal(s.granted(), names) })
}

// ask runs a command that needs approval, and returns its ID in the queue and a way to wait for its end.
func (s *served) ask(args ...string) (id string, finish func() sandboxtest.Result) {
	s.T.Helper()
	before := len(s.waiting())
	done := make(chan sandboxtest.Result, 1)
	go func() { done <- s.Paddock(append([]string{"run", "--"}, args...)...) }()
	sandboxtest.Eventually(s.T, "the ask is queued", func() bool { return len(s.waiting()) > before })
	return s.waiting()[before].ID, func() sandboxtest.Result { return <-done }
}

func (s *served) waiting() (list []control.Pending) {
	s.Must(json.Unmarshal([]byte(s.Paddock("approvals", "--json").Succeeds().Stdout), &list))
	return list
}

// check has the gate judge a call, which puts it in the audit log.
func (s *served) check(tool, argument, value string) string {
	line, _ := json.Marshal(map[string]any{"tool": tool, "args": map[string]string{argument: value}})
	cmd := s.Command("paddock", "check")
	cmd.Stdin = bytes.NewReader(append(line, '\n'))
	var verdict struct{ Decision string }
	s.Must(json.Unmarshal([]byte(s.Finish(cmd).Succeeds().Stdout), &verdict))
	return verdict.Decision
}
