package enforcewindows

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// runInJob starts a command as paddock does, but without reading the token back, so that it also starts under Wine.
func runInJob(w win32, writers []descriptor.SID, l enforce.Command) (int, error) {
	writers = append(writers, scratchSID(l.Dir))
	token, _, err := restrictedToken(writers)
	if err != nil {
		return 0, err
	}
	defer token.Close()
	if !underWine() { // these tests write to folders that have no grant
		token = 0
	}
	j, err := w.announce(&marker{Writers: writers})
	if err != nil {
		return 0, err
	}
	defer j.close()
	return launch(context.Background(), l, j, token, func() error { return nil })
}

type outcome struct {
	status  int
	err     error
	notices []string
}

// background returns the output of run, and a function that waits for its end.
func background(t *testing.T, run func(stdout *os.File) outcome) (io.Reader, func() outcome) {
	t.Helper()
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { output.Close() })
	done := make(chan outcome, 1)
	go func() {
		defer input.Close()
		done <- run(input)
	}()
	return output, func() outcome { return <-done }
}

func start(t *testing.T, w win32, writers []descriptor.SID, l enforce.Command) (io.Reader, func() outcome) {
	return background(t, func(stdout *os.File) (o outcome) {
		l.Stdout, l.Stderr, l.Env = stdout, os.Stderr, append(os.Environ(), l.Env...)
		l.Notify = func(text string) { o.notices = append(o.notices, text) }
		o.status, o.err = runInJob(w, writers, l)
		return o
	})
}

func finish(t *testing.T, l enforce.Command) (string, outcome) {
	t.Helper()
	output, end := start(t, win32{l.Dir}, nil, l)
	return string(must(io.ReadAll(output))), end()
}

// watch reads a process ID and returns a function that reports whether that process has ended within the time.
func watch(t *testing.T, output io.Reader) (ended func(milliseconds uint32) bool) {
	t.Helper()
	var id uint32
	if _, err := fmt.Fscan(output, &id); err != nil {
		t.Fatalf("the command did not start: %v", err)
	}
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, id)
	if err != nil {
		return func(uint32) bool { return errors.Is(err, windows.ERROR_INVALID_PARAMETER) }
	}
	t.Cleanup(func() { _ = windows.CloseHandle(process) })
	return func(milliseconds uint32) bool {
		return must(windows.WaitForSingleObject(process, milliseconds)) == windows.WAIT_OBJECT_0
	}
}

const patience = 60_000

func randomArguments() []string {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("a \t\n\"\"\\\\%^&|项😀")
	args := []string{"", " ", `"`, `\`, `\"`, `a\\ b\\`, `""`}
	for range 1000 {
		arg := make([]rune, random.IntN(8))
		for i := range arg {
			arg[i] = alphabet[random.IntN(len(alphabet))]
		}
		args = append(args, string(arg))
	}
	return args
}

func TestArgumentsArriveExactly(t *testing.T) {
	want := randomArguments()
	output, o := finish(t, enforce.Command{Args: append([]string{self(), "helper", "args"}, want...), Dir: tree(t)})
	var got []string
	if err := json.Unmarshal([]byte(output), &got); err != nil || o.err != nil || !slices.Equal(got, want) {
		t.Errorf("%v, %v: got %q", err, o.err, got)
	}
}

func TestTheSystemsParserReadsTheSameArguments(t *testing.T) {
	want := randomArguments()
	_, line, _ := commandLine(`C:\a b\x.exe`, want, "")
	if got, err := windows.DecomposeCommandLine(line); err != nil || !slices.Equal(got[1:], want) {
		t.Errorf("%v: got %q", err, got)
	}
}

func TestABatchFilesArgumentsStayText(t *testing.T) {
	dir := tree(t, `with space\`)
	script := filepath.Join(dir, "with space", "wrapper.cmd")
	if err := os.WriteFile(script, []byte(`@"`+self()+`" helper args %*`+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []string{"plain", "", "a b", "a&echo.injected", "a|b", "a>b", "(a)", "a^b", "a!PATH!", `dir with space\`}
	output, o := finish(t, enforce.Command{Args: append([]string{strings.TrimSuffix(script, ".cmd")}, want...), Dir: dir})
	var got []string
	if err := json.Unmarshal([]byte(output), &got); err != nil || o.err != nil || !slices.Equal(got, want) {
		t.Errorf("%v, %v: got %s", err, o.err, output)
	}
}

func TestCmdGetsItsCommandAsWritten(t *testing.T) {
	if output, o := finish(t, enforce.Command{Args: []string{"cmd", "/c", `echo "a  b"`}, Dir: tree(t)}); strings.TrimSpace(output) != `"a  b"` {
		t.Errorf("got %q, %+v", output, o)
	}
}

func TestExitCodesKeepAll32Bits(t *testing.T) {
	for _, want := range []uint32{0, 1, 259, 0xC0000005} {
		if _, o := finish(t, enforce.Command{Args: []string{self(), "helper", "exit", fmt.Sprint(want)}, Dir: tree(t)}); uint32(o.status) != want || o.err != nil {
			t.Errorf("got %+v, want %d", o, want)
		}
	}
}

func TestTheCommandGetsItsDirectoryEnvironmentAndInput(t *testing.T) {
	dir := tree(t, "input")
	input := must(os.Open(filepath.Join(dir, "input")))
	defer input.Close()
	output, o := finish(t, enforce.Command{Args: []string{self(), "helper", "report", "GREETING"}, Dir: dir, Env: []string{"GREETING=你好=x"}, Stdin: input})
	if want := dir + "|你好=x|content of input"; output != want {
		t.Errorf("got %q, %+v; want %q", output, o, want)
	}
}

func TestABareNameIsNeverTakenFromTheCurrentDirectory(t *testing.T) {
	dir := tree(t, "tool.cmd")
	t.Chdir(dir)
	if _, err := lookPath(enforce.Command{Args: []string{"tool"}, Dir: dir, Env: []string{"Path=.;"}}); !errors.Is(err, enforce.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	for _, l := range []enforce.Command{{Args: []string{`./tool`}, Dir: dir}, {Args: []string{"tool"}, Env: []string{"Path=" + dir}}} {
		if got, err := lookPath(l); got != filepath.Join(dir, "tool.cmd") {
			t.Errorf("%v: got %s, %v", l.Args, got, err)
		}
	}
}

func TestWhatTheCommandLeavesRunningIsStoppedAndNamed(t *testing.T) {
	dir := tree(t)
	output, end := start(t, win32{dir}, nil, enforce.Command{Args: []string{self(), "helper", "spawn", "held"}, Dir: dir})
	ended := watch(t, output)
	if o := end(); o.err != nil || len(o.notices) != 1 || !strings.Contains(o.notices[0], filepath.Base(self())) || !ended(patience) {
		t.Errorf("got %+v", o)
	}
}

func TestKillingPaddockEndsTheWholeTree(t *testing.T) {
	paddock := exec.Command(self(), "helper", "launch", tree(t), self(), "helper", "spawn-and-stay", "held")
	output := must(paddock.StdoutPipe())
	if err := paddock.Start(); err != nil {
		t.Fatal(err)
	}
	ended := watch(t, output)
	early := ended(0)
	_ = paddock.Process.Kill()
	_ = paddock.Wait()
	if early || !ended(patience) {
		t.Errorf("the grandchild ended before paddock (%v), or not at all", early)
	}
}

func TestRevokingEndsOnlyTheJobsThatHeldTheGrant(t *testing.T) {
	w, mine, other := win32{tree(t)}, workspaceSID(`C:\app`), workspaceSID(`C:\blog`)
	hold := func(sid descriptor.SID) (func(uint32) bool, func() outcome) {
		output, end := start(t, w, []descriptor.SID{sid}, enforce.Command{Args: []string{self(), "helper", "spawn-and-stay", "held"}, Dir: tree(t)})
		return watch(t, output), end
	}
	mineEnded, mineOutcome := hold(mine)
	otherEnded, otherOutcome := hold(other)

	if err := w.endJobs(mine); err != nil || !mineEnded(patience) || otherEnded(0) {
		t.Errorf("%v; mine ended: %v, the other ended: %v", err, mineEnded(0), otherEnded(0))
	}
	if err := w.endJobs(other); err != nil {
		t.Fatal(err)
	}
	for _, o := range []outcome{mineOutcome(), otherOutcome()} {
		if !errors.Is(o.err, errRevoked) {
			t.Errorf("got %+v", o)
		}
	}
}

func TestTheDefaultDACLLetsTheCommandUseItsOwnPipes(t *testing.T) {
	sid := scratchSID(`C:\temp`)
	token, _, err := restrictedToken([]descriptor.SID{sid})
	if err != nil {
		t.Fatal(err)
	}
	defer token.Close()
	sd := must(windows.NewSecurityDescriptor())
	if err := sd.SetDACL(*must(tokenInfo[*windows.ACL](token, windows.TokenDefaultDacl)), true, false); err != nil {
		t.Fatal(err)
	}
	if text := sd.String(); !strings.Contains(text, "FA;;;"+sid.String()) || strings.Count(text, "(") < 2 {
		t.Errorf("got %s", text)
	}
}

func TestATokenIsUsedOnlyIfItReadsBackRestricted(t *testing.T) {
	token, err := confinedToken([]descriptor.SID{scratchSID(`C:\temp`)})
	if err == nil {
		token.Close()
	}
	if refused := err != nil && strings.Contains(err.Error(), "was not started"); refused != underWine() || !refused && err != nil {
		t.Errorf("got %v", err)
	}
}
