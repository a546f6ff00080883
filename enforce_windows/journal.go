package enforcewindows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// A claim is what one workspace's plan needs of one path.
type claim struct {
	Workspace string         `json:"workspace"`
	Path      string         `json:"path"`
	Level     level          `json:"level"`
	Writer    descriptor.SID `json:"writer,omitempty"`  // who may write, at the writable level
	Scratch   bool           `json:"scratch,omitempty"` // a temporary or cache folder, which no fence above it closes
	Former    bool           `json:"former,omitempty"`  // no longer needed, but not yet taken back
}

func zoneClaim(workspace, path string, l level, scratch bool) claim {
	c := claim{Workspace: workspace, Path: path, Level: l, Scratch: scratch}
	switch {
	case l == writable && scratch:
		c.Writer = scratchSID(path)
	case l == writable:
		c.Writer = WorkspaceSID(workspace)
	}
	return c
}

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

// A layout finds the claims on directories by their folded path.
type layout map[string][]claim

func (j journal) layout() layout {
	l := layout{}
	for _, r := range j {
		if r.Dir && len(r.Claims) > 0 {
			l[fold(r.Path)] = append(l[fold(r.Path)], r.Claims...)
		}
	}
	return l
}

// governing returns, for each workspace, its live claims on the object or else on the nearest directory above.
func (l layout) governing(r *record) (own, above []claim) {
	decided, scratch := map[string]bool{}, false
	take := func(claims []claim) (live []claim) {
		for _, c := range claims {
			if !c.Former && !decided[c.Workspace] {
				live = append(live, c)
			}
		}
		for _, c := range live {
			decided[c.Workspace], scratch = true, scratch || c.Scratch
		}
		return live
	}
	own = take(r.Claims)
	for dir := range parents(r.Path) {
		if scratch {
			break
		}
		above = append(above, take(l[fold(dir)])...)
	}
	return own, above
}

// goal returns what the object needs. It has one label for all workspaces, so the strictest wins:
// one workspace's grant never opens a hole in another's fence.
func (l layout) goal(r *record) goal {
	own, above := l.governing(r)
	g := goal{dir: r.Dir}
	for _, c := range own {
		g.level = max(g.level, c.Level)
		if c.Writer != "" && !slices.Contains(g.writers, c.Writer) {
			g.writers = append(g.writers, c.Writer)
		}
	}
	for _, c := range above {
		if c.Level > writable {
			g.level = max(g.level, c.Level)
		}
	}
	return g
}

// lost returns who could write to the object and no longer may, not even through a wider grant.
func (l layout) lost(r *record) (sids []descriptor.SID) {
	if !slices.ContainsFunc(r.Claims, func(c claim) bool { return c.Former }) {
		return nil
	}
	live := slices.Concat(l.governing(r))
	for _, c := range r.Claims {
		kept := func(other claim) bool { return other.Writer == c.Writer }
		if c.Former && c.Writer != "" && !slices.Contains(sids, c.Writer) && !slices.ContainsFunc(live, kept) {
			sids = append(sids, c.Writer)
		}
	}
	return sids
}

// restricting returns the claims, former ones too, that fence or protect a directory above the object.
func (l layout) restricting(r *record) (claims []claim) {
	for dir := range parents(r.Path) {
		for _, c := range l[fold(dir)] {
			if c.Level > writable {
				claims = append(claims, c)
			}
		}
	}
	return claims
}
