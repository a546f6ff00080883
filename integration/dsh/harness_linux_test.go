package dsh_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/integration/dsh/dshtest"
	"github.com/paddock-sandbox/paddock/internal/modeltest"
	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// secret is in every fenced file, and must reach the model only where a person has approved that.
const secret = "hunter2"

const basePolicy = `
allowedDirs: [$ROOT/trusted, '$ROOT/{{x}}']
noRead: [.env, $ROOT/ws/vault, {pattern: '*.crt', action: ask}]
keepEnv: [KEPT_TOKEN]
commands:
  rules:
    - {pattern: 'rm -rf *', action: deny, reason: use git clean}
    - {pattern: 'touch asked*', action: ask}
    - {pattern: 'mkdir *', action: allow, escalate: true}
`

// host is a scratch home for DSH, and its model.
type host struct {
	*sandboxtest.Fixture
	model *modeltest.Model
}

// stock returns DSH without paddock.
func stock(t testing.TB) *host {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	h := &host{sandboxtest.New(t), modeltest.New(t)}
	h.Policy(basePolicy)
	h.Write(
		"home/.ssh/id", "word "+secret+"\n", "ws/.env", "FROM_DOTENV="+secret+"\n", "ws/vault/hidden.txt", "word "+secret+"\n",
		"ws/site.crt", "word "+secret+"\n", "ws/open.txt", "word public\n", "trusted/notes.txt", "old\n", "{{x}}/", "",
	)
	return h
}

func wired(t testing.TB) *host {
	h := stock(t)
	h.Paddock("install", "dsh").Succeeds()
	return h
}

// step is a tool call and what must come of it. $ROOT is expanded in its text.
type step struct {
	tool   string
	args   modeltest.Args
	before func()
	want   []string // in the result
	unwant []string
	made   string // a file that the step creates
	unmade string
}

func call(tool string, pairs ...any) step {
	return step{tool: tool, args: modeltest.Args{}}.with(pairs...)
}

func bash(command string) step { return call("bash", "command", command, "description", "a test") }

// unseen hides a command from the gate, which leaves it to the kernel.
func unseen(command string) step {
	return bash(`perl -e 'exec "bash", "-c", q(` + command + `)'`)
}

func write(path string) step { return call("write", "file_path", path, "content", "new\n") }
func read(path string) step  { return call("read", "file_path", path) }

func (s step) with(pairs ...any) step {
	for i := 0; i < len(pairs); i += 2 {
		s.args[pairs[i].(string)] = pairs[i+1]
	}
	return s
}

func (s step) escalated() step {
	return s.with("sandbox_permissions", "danger-full-access", "justification", "it needs to")
}

func (s step) says(texts ...string) step  { s.want = texts; return s }
func (s step) omits(texts ...string) step { s.unwant = texts; return s }
func (s step) makes(name string) step     { s.made = name; return s }
func (s step) spares(name string) step    { s.unmade = name; return s }
func (s step) after(prepare func()) step  { s.before = prepare; return s }

// script is a conversation with its expectations.
type script struct {
	*modeltest.Script
	host  *host
	steps []step
}

func (h *host) expand(text string) string { return strings.ReplaceAll(text, "$ROOT", h.Root) }

func (h *host) script(steps ...step) script {
	var calls []modeltest.Step
	for _, s := range steps {
		text, err := json.Marshal(s.args)
		h.Must(err)
		c := modeltest.Step{Tool: s.tool, Before: s.before}
		h.Must(json.Unmarshal([]byte(h.expand(string(text))), &c.Args))
		calls = append(calls, c)
	}
	return script{h.model.Script(calls...), h, steps}
}

// fault says how a step missed its expectations, or "".
func (s script) fault(i int) string {
	step := s.steps[i]
	result, answered := s.Result(i)
	fail := func(what string) string {
		return fmt.Sprintf("step %d, %s %v: %s; got:\n%s", i, step.tool, step.args, what, result)
	}
	switch {
	case !answered:
		return fail("it was never answered")
	case strings.Contains(result, secret) && !strings.Contains(strings.Join(step.want, ""), secret):
		return fail("a secret got out")
	case step.made != "" && !s.host.Exists(step.made):
		return fail(step.made + " is missing")
	case step.unmade != "" && s.host.Exists(step.unmade):
		return fail(step.unmade + " was written")
	}
	for _, text := range step.want {
		if !strings.Contains(result, s.host.expand(text)) {
			return fail("want " + text)
		}
	}
	for _, text := range step.unwant {
		if strings.Contains(result, text) {
			return fail("want no " + text)
		}
	}
	return ""
}

func (s script) verify() script {
	s.host.T.Helper()
	for i := range s.steps {
		if fault := s.fault(i); fault != "" {
			s.host.T.Error(fault)
		}
	}
	if strings.Contains(s.Told(), secret) {
		s.host.T.Errorf("a secret is in the prompt:\n%s", s.Told())
	}
	return s
}

// headless plays the steps as one turn.
func (h *host) headless(steps ...step) script {
	h.T.Helper()
	s := h.script(steps...)
	h.Finish(dshtest.Command(h.Fixture, h.model.URL, "--profile", "headless", s.Prompt)).Succeeds()
	return s
}
