package codex

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"github.com/paddock-sandbox/paddock/integration/adapter"
	"github.com/paddock-sandbox/paddock/policy"
)

// turn holds the settings of a turn that Codex does not give its hooks. They are in its transcript, which is protected.
type turn struct {
	ApprovalPolicy any                   `json:"approval_policy"`
	Reviewer       string                `json:"approvals_reviewer"`
	Sandbox        struct{ Type string } `json:"sandbox_policy"`
}

// prompts reports whether Codex's prompts go to a person.
func (t turn) prompts() bool { return t.ApprovalPolicy == "on-request" && t.Reviewer == "user" }

// modeOf is read-only while Codex is: the wrapper takes the place of Codex's sandbox, and must not widen it so.
// The answer is kept for the turn, since its line lies ever further from the transcript's end.
func modeOf(s adapter.Session, e adapter.Event) policy.Mode {
	s.ID += " turn " + e.Turn
	if known, err := adapter.Find(s.Host, s.ID); err == nil {
		return known.Mode
	}
	sandbox := lastTurn(e.Transcript).Sandbox.Type
	if sandbox == string(policy.ReadOnly) {
		s.Mode = policy.ReadOnly
	}
	if sandbox != "" && e.Turn != "" {
		_ = s.Save() // else the transcript is read again
	}
	return s.Mode
}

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
