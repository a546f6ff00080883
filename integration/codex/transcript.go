package codex

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
)

// turn holds the settings of a turn that Codex does not give its hooks. They are in its transcript, which is protected.
type turn struct {
	ApprovalPolicy any     `json:"approval_policy"`
	Reviewer       string  `json:"approvals_reviewer"`
	Sandbox        sandbox `json:"sandbox_policy"`
}

// prompts reports whether Codex's prompts go to a person.
func (t turn) prompts() bool { return t.ApprovalPolicy == "on-request" && t.Reviewer == "user" }

// lastTurn returns the latest turn of a transcript, or the zero turn.
func lastTurn(transcript string) turn {
	f, err := os.Open(transcript)
	if err != nil {
		return turn{}
	}
	defer f.Close()
	size, _ := f.Seek(0, io.SeekEnd)
	for window := int64(64 << 10); ; window *= 4 {
		tail := make([]byte, min(window, size))
		_, _ = f.ReadAt(tail, size-int64(len(tail))) // what is not read holds no turn
		for {
			at := bytes.LastIndex(tail, []byte(`"type":"turn_context"`))
			if at < 0 {
				break
			}
			start := bytes.LastIndexByte(tail[:at], '\n') + 1
			line, _, _ := bytes.Cut(tail[start:], []byte("\n"))
			var item struct {
				Type    string
				Payload turn
			}
			if json.Unmarshal(line, &item) == nil && item.Type == "turn_context" {
				return item.Payload
			}
			tail = tail[:start]
		}
		if window >= size {
			return turn{}
		}
	}
}

// attended reports whether the conversation is other than a run of `codex exec`, which has nobody to prompt.
func attended(transcript string) bool {
	f, err := os.Open(transcript)
	if err != nil {
		return false
	}
	defer f.Close()
	var first struct{ Payload struct{ Originator string } }
	return json.NewDecoder(f).Decode(&first) == nil && first.Payload.Originator != "codex_exec"
}
