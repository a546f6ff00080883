package enforce

import (
	"cmp"
	"slices"
	"strings"
)

// Changes is the difference between what is declared and what stands.
type Changes struct {
	Grant  []Entry `json:"grant"`
	Revoke []Entry `json:"revoke"`
	Keep   []Entry `json:"keep"`
	// Notices are things that the operator should know, which change nothing.
	Notices []string `json:"notices,omitempty"`
}

// Empty reports whether there is nothing to grant or revoke.
func (c Changes) Empty() bool { return len(c.Grant)+len(c.Revoke) == 0 }

type entryKey struct{ workspace, path string }

func (e Entry) key() entryKey { return entryKey{e.Workspace, e.Path} }

// storable returns path as it comes back from JSON, which holds only UTF-8.
func storable(path string) string { return strings.ToValidUTF8(path, "\ufffd") }

// diff compares the targets with the ledger. It also returns the entries of other
// workspaces, and whether the ledger needs writing even if the changes are empty.
func (l *Ledger) diff(targets []target) (c Changes, others []Entry, outdated bool) {
	c = Changes{Grant: []Entry{}, Revoke: []Entry{}, Keep: []Entry{}}
	targeted, told, wanted := map[string]bool{}, map[string]bool{}, map[entryKey]Entry{}
	for _, t := range targets {
		workspace, file := storable(t.workspace), ""
		if targeted[workspace] = true; t.plan != nil {
			file = storable(t.plan.Policy.File)
			for _, notice := range t.plan.Notices {
				if !told[notice] {
					told[notice], c.Notices = true, append(c.Notices, notice)
				}
			}
			for _, grant := range t.plan.Grants {
				e := Entry{Path: storable(grant.Path), Workspace: workspace, Rule: storable(grant.Rule.Text)}
				if !t.plan.Broad { // no command ever writes under such a workspace's grants
					wanted[e.key()] = e
				}
			}
		}
		outdated = outdated || l.Workspaces[workspace] != file
	}
	for _, e := range l.Entries {
		want, ok := wanted[e.key()]
		delete(wanted, e.key())
		if ok && e.Rule != want.Rule {
			e.Rule, outdated = want.Rule, true
		}
		switch {
		case !targeted[e.Workspace]:
			others = append(others, e)
		case !ok:
			c.Revoke = append(c.Revoke, e)
		case e.State == Standing:
			c.Keep = append(c.Keep, e)
		default:
			c.Grant = append(c.Grant, e)
		}
	}
	for _, e := range wanted {
		c.Grant = append(c.Grant, e)
	}
	slices.SortFunc(c.Grant, compareEntries)
	return c, others, outdated
}

func compareEntries(a, b Entry) int {
	return cmp.Or(strings.Compare(a.Workspace, b.Workspace), strings.Compare(a.Path, b.Path))
}
