package modeltest

import (
	"fmt"
	"net/http"
)

// chat speaks OpenAI's streaming chat completions, as DeepSeek Harness and opencode do.
func (m *Model) chat(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Messages []struct {
			Role    string
			Content content
			CallID  string `json:"tool_call_id"`
		}
		Tools []struct {
			Function struct{ Name, Description string }
		}
	}
	if !m.decode(w, r, &body) {
		return
	}
	req := request{results: map[string]string{}}
	for _, tool := range body.Tools {
		req.tools = append(req.tools, tool.Function.Name)
		req.told = append(req.told, tool.Function.Description)
	}
	for _, message := range body.Messages {
		switch message.Role {
		case "tool":
			req.results[message.CallID] = string(message.Content)
		case "system", "user":
			req.told = append(req.told, string(message.Content))
		}
	}
	choice := Args{"index": 0, "delta": Args{"role": "assistant", "content": Done}, "finish_reason": "stop"}
	if id, step := m.next(req); step != nil {
		call := Args{"index": 0, "id": id, "type": "function", "function": Args{"name": step.Tool, "arguments": encode(step.Args)}}
		choice = Args{"index": 0, "delta": Args{"role": "assistant", "tool_calls": []Args{call}}, "finish_reason": "tool_calls"}
	}
	event(w, "", Args{"choices": []Args{choice}})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
