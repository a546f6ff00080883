package enforcewindows

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-sandbox/paddock/enforce"
)

// The fixture was written on the model of NTFS. Never edit it: a release that cannot read it cannot take back what the first one granted.
func TestTheFirstReleasesJournalOpens(t *testing.T) {
	state := t.TempDir()
	text, err := os.ReadFile("testdata/ledger-0.1.0.json")
	if err == nil {
		err = os.WriteFile(filepath.Join(state, "ledger.json"), text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	ledger, err := enforce.ReadLedger(state)
	if err != nil {
		t.Fatal(err)
	}
	j, err := parseJournal(ledger.Journal.Data)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := j.encode(); !bytes.Equal(again, ledger.Journal.Data) {
		t.Errorf("a field was lost: %s", again)
	}
	records := map[string]record{}
	for _, r := range j {
		records[r.Path] = *r
	}
	grant, lock, fence := records["/model/trusted"], records["/model/ws/gen"], records["/model/ws/.env"]
	if grant.Level != writable || len(grant.Undo.Allows) != 1 || !grant.writes(grant.Undo.Allows[0]) ||
		lock.Level != readOnly || fence.Level != fenced || len(fence.Undo.PriorLabel) != 1 {
		t.Errorf("the journal reads as\n%+v\n%+v\n%+v", grant, lock, fence)
	}
}
