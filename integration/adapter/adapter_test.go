package adapter

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type failing struct {
	Host
	fail func() error
}

func (f failing) Hook(string, Event) (Answer, error) { return Answer{}, f.fail() }

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestEveryFailureIsADenial(t *testing.T) {
	const call = `{"hook_event_name": "PreToolUse"}`
	broken := func() error { return errors.New("it broke") }
	for _, c := range []struct {
		in   io.Reader
		fail func() error
		want string
	}{
		{strings.NewReader(call), broken, "it broke"},
		{strings.NewReader(call), func() error { panic("a bug") }, "internal error: a bug"},
		{strings.NewReader(""), nil, "not valid"},
		{strings.NewReader(`{"hook_event_name": "pretooluse"}`), nil, "names no event"},
		{strings.NewReader("{}"), nil, "names no event"},
		{strings.NewReader(`{"tool_input": 1, "hook_event_name": "PreToolUse"}`), nil, "not valid"},
		{io.MultiReader(strings.NewReader(`{"cwd": "`), endless{}), nil, "64 MiB"},
	} {
		var out strings.Builder
		const denial = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"paddock: `
		if err := Serve(failing{fail: c.fail}, "", c.in, &out); err != nil || !strings.HasPrefix(out.String(), denial) || !strings.Contains(out.String(), c.want) {
			t.Errorf("want a denial with %q, got %s, %v", c.want, &out, err)
		}
	}
	if err := Serve(failing{fail: broken}, "", strings.NewReader(`{"hook_event_name": "PostToolUse"}`), io.Discard); err == nil {
		t.Error("a search that cannot be filtered is let through")
	}
}

func TestAPatchNamesEachPathAsAnyHostReadsIt(t *testing.T) {
	var got []string
	for _, part := range Patch("*** Begin Patch\r\n*** Add File:a\r\n+*** Add File: text\n\t*** Update File:  b \n*** Move to: c d\n\ufeff*** Delete File: e\ufeff\n*** End Patch").Parts {
		got = append(got, part.Tool+" "+strings.TrimSuffix(strings.TrimPrefix(string(part.Args), `{"file_path":"`), `"}`))
	}
	if want := []string{"write a", "edit b", "edit  b", "write c d", "edit e", "edit e\ufeff"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSubfoldersEndAtTheFirstThatIsMissing(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "a"), 0o700); err != nil {
		t.Fatal(err)
	}
	j := Judge{Session: Session{Workspace: dir}, Cwd: dir}
	if got, want := j.Subfolders(strings.Repeat("a/", 1<<20)), []string{filepath.Join(dir, "a")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheWorkspaceIsFixedAndAnApprovalCountsOnce(t *testing.T) {
	first, second, file := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "policy.yaml")
	t.Setenv("PADDOCK_STATE_DIR", t.TempDir())
	if err := os.WriteFile(file, []byte("commands: {rules: [{pattern: 'git push*', action: ask}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	var j Judge
	for _, c := range []struct{ event, source, offered, want string }{
		{SessionStart, "startup", first, first}, {PreToolUse, "", second, first}, {SessionStart, "compact", second, first}, {SessionStart, "resume", second, second},
	} {
		var err error
		if j, err = (Event{Name: c.event, Source: c.source, Session: "s"}).Judge(Session{Host: "h", Policy: file, Workspace: c.offered}); err != nil || j.Workspace != c.want {
			t.Fatalf("%+v: got %s, %v", c, j.Workspace, err)
		}
	}
	if err := j.Approve("git push"); err != nil {
		t.Fatal(err)
	}
	for i, line := range []string{"git push -f", "git push", "git push"} {
		if _, _, err := (Command{Session: j.Session, Line: line}).Permit(second); (err == nil) != (i == 1) {
			t.Errorf("call %d, %s: %v", i, line, err)
		}
	}
}
