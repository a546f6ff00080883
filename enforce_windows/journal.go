package enforcewindows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// A record is one file or directory that paddock edits. It is kept by file ID, because a
// descriptor moves with its object, and once for all workspaces, because they share its label.
// A record without claims is something that inheritance failed to reach below a fence.
type record struct {
	ID     fileID  `json:"id"`
	Path   string  `json:"path"` // where it was last seen
	Dir    bool    `json:"dir,omitempty"`
	Claims []claim `json:"claims,omitempty"`
	Level  level   `json:"level,omitempty"` // as last set
	Undo   undo    `json:"undo"`
	// Lends says that the object had no labelRight of its own, so one that it has now is paddock's.
	Lends bool `json:"lends,omitempty"`
	// Dirty says that an edit may have stopped part of the way down the tree, so it is repeated
	// even if the descriptor here looks right.
	Dirty bool `json:"dirty,omitempty"`
}

func (r *record) info() objectInfo { return objectInfo{id: r.ID, dir: r.Dir} }

// A journal is this backend's part of the ledger.
type journal map[fileID]*record

func parseJournal(raw []byte) (journal, error) {
	var records []record
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &records); err != nil {
			return nil, fmt.Errorf("the ledger's journal: %w", err)
		}
	}
	j := make(journal, len(records))
	for _, r := range records {
		if slices.ContainsFunc(r.Claims, func(c claim) bool { return c.Level < writable || c.Level > fenced }) {
			return nil, fmt.Errorf("the ledger's journal has an unknown level for %s", r.Path)
		}
		j[r.ID] = &r
	}
	return j, nil
}

// sorted returns the records with parents before their children.
func (j journal) sorted() []*record {
	return slices.SortedFunc(maps.Values(j), func(a, b *record) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.ID, b.ID)) })
}

func (j journal) encode() ([]byte, error) {
	if len(j) == 0 {
		return nil, nil
	}
	return json.Marshal(j.sorted())
}

func (j journal) workspaces() []string {
	names := map[string]bool{}
	for _, r := range j {
		for _, c := range r.Claims {
			names[c.Workspace] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// add returns the object's record, new if need be, with its path brought up to date.
func (j journal) add(path string, info objectInfo) *record {
	if j[info.id] == nil {
		j[info.id] = &record{ID: info.id, Dir: info.dir}
	}
	j[info.id].Path = path
	return j[info.id]
}

// revive marks c as needed, if the record has it.
func (r *record) revive(c claim) bool {
	c.Former = true
	at := slices.Index(r.Claims, c)
	if at >= 0 {
		r.Claims[at].Former = false
	}
	return at >= 0
}

// writes reports whether the ledger accounts for a grant to sid on the object.
func (r *record) writes(sid descriptor.SID) bool {
	return r != nil && slices.ContainsFunc(r.Claims, func(c claim) bool { return c.Writer == sid })
}
