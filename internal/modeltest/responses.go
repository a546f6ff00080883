package modeltest

import (
	"maps"
	"net/http"
)

// FreeText is the only argument of a step whose tool takes text instead of JSON, as Codex's apply_patch does.
const FreeText = "free text"

// Namespace is the argument that names the group of a step's tool, if it is in one.
const Namespace = "tool namespace"

// responses speaks OpenAI's streaming Responses API, as Codex does.
func (m *Model) responses(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Input []struct {
			Role    string
			CallID  string `json:"call_id"`
			Content content
			Output  *content
		}
		Tools []struct{ Name string }
	}
	if !m.decode(w, r, &body) {
		return
	}
	req := request{results: map[string]string{}}
	for _, tool := range body.Tools {
		req.tools = append(req.tools, tool.Name)
	}
	for _, item := range body.Input {
		if item.Output != nil {
			req.results[item.CallID] = string(*item.Output)
		} else if item.Role != "assistant" {
			req.told = append(req.told, string(item.Content))
		}
	}
	item := Args{"type": "message", "role": "assistant", "content": []Args{{"type": "output_text", "text": Done}}}
	id, step := m.next(req)
	switch {
	case step == nil:
	case step.Args[FreeText] != nil:
		item = Args{"type": "custom_tool_call", "call_id": id, "name": step.Tool, "input": step.Args[FreeText]}
	default:
		args := maps.Clone(step.Args)
		delete(args, Namespace)
		item = Args{"type": "function_call", "call_id": id, "name": step.Tool, "namespace": step.Args[Namespace], "arguments": encode(args)}
	}
	response := Args{"id": "resp_" + id}
	typedEvents(w,
		Args{"type": "response.created", "response": response},
		Args{"type": "response.output_item.done", "item": item},
		Args{"type": "response.completed", "response": response},
	)
}
