package modeltest

import (
	"encoding/json"
	"net/http"
)

// messages speaks Anthropic's streaming Messages API, as Claude Code does.
func (m *Model) messages(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Model    string
		System   content
		Messages []struct {
			Role    string
			Content blocks
		}
		Tools []struct{ Name string }
	}
	if !m.decode(w, r, &body) {
		return
	}
	req := request{results: map[string]string{}, told: []string{string(body.System)}}
	for _, tool := range body.Tools {
		req.tools = append(req.tools, tool.Name)
	}
	for _, message := range body.Messages {
		for _, b := range message.Content {
			if b.Type == "tool_result" {
				req.results[b.CallID] = string(b.Content)
			} else if message.Role != "assistant" {
				req.told = append(req.told, b.Text)
			}
		}
	}
	start, delta, stop := Args{"type": "text", "text": ""}, Args{"type": "text_delta", "text": Done}, "end_turn"
	id, step := m.next(req)
	if step != nil {
		start = Args{"type": "tool_use", "id": id, "name": step.Tool, "input": Args{}}
		delta, stop = Args{"type": "input_json_delta", "partial_json": encode(step.Args)}, "tool_use"
	}
	usage := Args{"input_tokens": 1, "output_tokens": 1}
	typedEvents(w,
		Args{"type": "message_start", "message": Args{"id": "msg_" + id, "type": "message", "role": "assistant", "model": body.Model, "content": []Args{}, "usage": usage}},
		Args{"type": "content_block_start", "index": 0, "content_block": start},
		Args{"type": "content_block_delta", "index": 0, "delta": delta},
		Args{"type": "content_block_stop", "index": 0},
		Args{"type": "message_delta", "delta": Args{"stop_reason": stop}, "usage": usage},
		Args{"type": "message_stop"},
	)
}

// blocks are a message's content, which is sent as a list or as the text of one block.
type blocks []block

type block struct {
	Type, Text string
	CallID     string `json:"tool_use_id"`
	Content    content
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

// typedEvents sends events that are named after their type.
func typedEvents(w http.ResponseWriter, events ...Args) {
	for _, e := range events {
		event(w, e["type"].(string), e)
	}
}
