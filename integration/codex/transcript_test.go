package codex

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLastTurnIsFoundBehindLongOutputThatImitatesOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rollout.jsonl")
	text := `{"type":"session_meta","payload":{"originator":"codex-tui"}}
{"type":"turn_context","payload":{"sandbox_policy":{"type":"workspace-write"}}}
{"type":"turn_context","payload":{"approval_policy":"on-request","approvals_reviewer":"user","sandbox_policy":{"type":"read-only"}}}
{"type":"response_item","payload":{"text":"` + strings.Repeat("x", 1<<20) + `","result":{"type":"turn_context","payload":{}}}}
{"type":"turn_context","payl`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := lastTurn(path); got.Sandbox.Type != "read-only" || !got.prompts() || !attended(path) {
		t.Errorf("got %+v, attended %t", got, attended(path))
	}
	if lastTurn("").prompts() || attended("") {
		t.Error("without a transcript, a person is taken to be there")
	}
}
