package settings

import (
	"slices"
	"strings"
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

// calls reports whether the handler is paddock's hook for a host, wherever the program is.
func (h Handler) calls(host string) bool {
	return strings.HasSuffix(strings.Join(append([]string{h.Command}, h.Args...), " "), " hook "+host)
}

// Hooks returns an event's groups, and the place among them of paddock's own for a host: past the end if it has none.
func (j *JSON) Hooks(event, host string) (groups []Group, own int) {
	if err := j.Decode(&groups, "hooks", event); err != nil && j.err == nil {
		j.err = err
	}
	own = slices.IndexFunc(groups, func(g Group) bool { return len(g.Hooks) == 1 && g.Hooks[0].calls(host) })
	if own < 0 {
		own = len(groups)
	}
	return groups, own
}

// SetHook adds or updates paddock's group of an event, and returns its place. The others keep theirs.
func (j *JSON) SetHook(event, host string, group Group) int {
	_, own := j.Hooks(event, host)
	j.Put(own, group, "hooks", event)
	return own
}
