package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration"
)

// Timeout is how many seconds a host gives paddock's hook. An ask in the approval queue ends well before.
const Timeout = 600

// Group is an entry of an event's hooks, as Claude Code and Codex both write it.
type Group struct {
	Matcher string    `json:"matcher,omitempty"`
	Hooks   []Handler `json:"hooks"`
}

// Handler is one hook.
type Handler struct {
	Type      string   `json:"type"`
	Command   string   `json:"command"`
	Args      []string `json:"args,omitempty"`
	Timeout   float64  `json:"timeout"`
	OnFailure string   `json:"onFailure,omitempty"`
}

// Hooks returns an event's groups, and the place among them of paddock's own for a host: past the end if it has none.
func (j *JSON) Hooks(event, host string) (groups []Group, own int) {
	j.err = cmp.Or(j.err, j.Decode(&groups, "hooks", event))
	ours := func(h Handler) bool {
		return integration.IsHook(strings.Join(append([]string{h.Command}, h.Args...), " "), host)
	}
	own = slices.IndexFunc(groups, func(g Group) bool { return slices.ContainsFunc(g.Hooks, ours) })
	if own < 0 {
		return groups, len(groups)
	}
	if len(groups[own].Hooks) > 1 {
		j.err = cmp.Or(j.err, fmt.Errorf("%s: another hook shares paddock's entry in hooks.%s; move it to an entry of its own and try again", j.Path(), event))
	}
	return groups, own
}

// SetHook adds or updates paddock's group of an event, and returns its place. The others keep theirs.
func (j *JSON) SetHook(event, host string, group Group) int {
	_, own := j.Hooks(event, host)
	j.Put(own, group, "hooks", event)
	return own
}
