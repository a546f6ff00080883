package draft

import (
	"slices"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

// View is a policy as the page shows it.
type View struct {
	Lists   map[string][]Row `json:"lists"` // by key
	Default policy.Action    `json:"default"`
	BuiltIn []string         `json:"builtIn"` // the fences that are always on
	// Overridden describes the command rules that a later rule always overrides.
	Overridden []string `json:"overridden,omitempty"`
}

// Row is an entry and what it does now.
type Row struct {
	Entry Entry `json:"entry"`
	Line  int   `json:"line"`

	// For allowedDirs: how many directories it matches, the first of them, and why not more.
	Count   int      `json:"count,omitempty"`
	Matches []string `json:"matches,omitempty"`
	Why     string   `json:"why,omitempty"`
}

const shownMatches = 50

// Show returns the view of a policy, on the disk as it is now.
func Show(p *policy.Policy) View {
	v := View{Lists: map[string][]Row{}, Default: p.Commands.Default, BuiltIn: texts(p.BuiltInFences()), Overridden: gate.New(p).Overridden()}
	v.Lists[Rules], _ = rows(p, Rules)
	for kind := range pathLists(p) {
		v.Lists[string(kind)], _ = rows(p, string(kind))
	}
	reaches := p.Reaches()
	for i, r := range p.AllowedDirs {
		row, reach := &v.Lists[string(policy.AllowedDirs)][i], reaches[r]
		slices.Sort(reach.Dirs)
		row.Count, row.Matches, row.Why = len(reach.Dirs), reach.Dirs[:min(len(reach.Dirs), shownMatches)], reach.Why
	}
	return v
}
