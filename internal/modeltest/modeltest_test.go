package modeltest

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestAScriptAdvancesAsItsCallsAreAnswered(t *testing.T) {
	m := New(t)
	m.Script(Step{Tool: "other"})
	s := m.Script(Step{Tool: "read", Args: Args{"file_path": "a"}})
	post := func(tools []Args, messages ...Args) string {
		response, err := http.Post(m.URL+"/v1/chat/completions", "application/json", strings.NewReader(encode(Args{"tools": tools, "messages": messages})))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	tools := []Args{{"function": Args{"name": "read"}}}
	prompt := Args{"role": "user", "content": []Args{{"text": s.Prompt}}}

	if got := post(nil, prompt); !strings.Contains(got, `"content":"done"`) {
		t.Errorf("a request for a title got %s", got)
	}
	if got := post(tools, prompt); !strings.Contains(got, `"name":"read"`) {
		t.Errorf("the first request got %s", got)
	}
	if got := post(tools, prompt, Args{"role": "tool", "tool_call_id": s.callID(0), "content": "text"}); !strings.Contains(got, `"content":"done"`) {
		t.Errorf("the last request got %s", got)
	}
	if got, _ := s.Result(0); got != "text" {
		t.Errorf("the result is %q", got)
	}
}
