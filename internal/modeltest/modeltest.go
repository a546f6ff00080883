// Package modeltest is a scripted language model on loopback, for tests that drive a real agent host.
//
// A test writes the tool calls with [Model.Script], gives the host the script's
// prompt, and then reads what the host told the model about each call.
package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Done is the text with which the model ends every script.
const Done = "done"

// Model answers any number of conversations at once. Each wire format is a file of its own.
type Model struct {
	URL string // http://127.0.0.1:PORT

	t       testing.TB
	mu      sync.Mutex
	scripts []*Script
}

// New starts a model that lasts as long as the test.
func New(t testing.TB) *Model {
	m := &Model{t: t}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// ServeHTTP picks the wire format by the end of the path, so a base URL may have a prefix such as /v1.
func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/chat/completions"):
		m.chat(w, r)
	case strings.HasSuffix(path, "/messages"):
		m.messages(w, r)
	case strings.HasSuffix(path, "/responses"):
		m.responses(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Args are a tool call's arguments.
type Args = map[string]any

// Step is one tool call.
type Step struct {
	Tool string
	Args Args
	// Before runs when the host asks for this step: the earlier ones have ended. It may
	// block, and may change Args. It is not on the test's goroutine.
	Before func()
}

// Script is one conversation.
type Script struct {
	// Prompt is what the user, or an agent that starts a sub-agent, must say to start it.
	Prompt string

	model   *Model
	steps   []Step
	results map[string]string
	told    string
	tools   []string
}

// Script adds a conversation in which the model makes these calls, one at a time.
func (m *Model) Script(steps ...Step) *Script {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Script{Prompt: fmt.Sprintf("script_%d_", len(m.scripts)), model: m, steps: steps, results: map[string]string{}}
	m.scripts = append(m.scripts, s)
	return s
}

func (s *Script) callID(step int) string { return fmt.Sprintf("call_%s%d", s.Prompt, step) }

// Result returns what the host answered to a step, counted from 0, and whether it has.
func (s *Script) Result(step int) (string, bool) {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	text, ok := s.results[s.callID(step)]
	return text, ok
}

// Told returns what the host said in the latest request, apart from the results of calls.
func (s *Script) Told() string {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	return s.told
}

// Tools returns the names of the tools that the latest request offered.
func (s *Script) Tools() []string {
	s.model.mu.Lock()
	defer s.model.mu.Unlock()
	return s.tools
}

// request is what every wire format is read into.
type request struct {
	told    []string          // system and user messages, in order
	tools   []string          // the names on offer
	results map[string]string // by call id
}

// next returns the call to make and its id, or nil if the model should say [Done].
// That is also the answer to a request without tools, such as one for a title.
func (m *Model) next(r request) (id string, step *Step) {
	if id, step = m.advance(r); step != nil && step.Before != nil {
		step.Before()
	}
	return id, step
}

func (m *Model) advance(r request) (id string, step *Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	told := strings.Join(r.told, "\n")
	// A sub-agent may inherit its parent's messages, so the prompt that comes last counts.
	var s *Script
	last := -1
	for _, candidate := range m.scripts {
		if at := strings.Index(told, candidate.Prompt); at > last {
			s, last = candidate, at
		}
	}
	if s == nil || len(r.tools) == 0 {
		return "", nil
	}
	s.told, s.tools = told, r.tools
	for i := range s.steps {
		id := s.callID(i)
		if _, known := s.results[id]; known {
			continue
		}
		result, answered := r.results[id]
		if !answered {
			return id, &s.steps[i]
		}
		s.results[id] = result
	}
	return "", nil
}

// decode reads a request's JSON body, and reports whether it could.
func (m *Model) decode(w http.ResponseWriter, r *http.Request, body any) bool {
	err := json.NewDecoder(r.Body).Decode(body)
	if err != nil {
		m.t.Logf("the model cannot read a request to %s: %v", r.URL.Path, err)
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

// content is a message's text, which is sent as a string or as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		*c += content(part.Text)
	}
	return nil
}

// event sends one server-sent event. Its name may be empty.
func event(w http.ResponseWriter, name string, data any) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", encode(data))
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a script holds something that is not JSON
	}
	return string(text)
}
