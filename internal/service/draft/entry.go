package draft

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/paddock-sandbox/paddock/policy"
)

// Rules is the key of the command rules. The other lists have their [policy.Kind] as their key.
const Rules = "commands.rules"

// Entry is an item of any list in the policy file. Each list uses some of the fields.
type Entry struct {
	Tool       string   `json:"tool,omitempty" yaml:"tool,omitempty"`
	Pattern    string   `json:"pattern" yaml:"pattern"`
	Except     []string `json:"except,omitempty" yaml:"except,omitempty"`
	Workspaces []string `json:"workspaces,omitempty" yaml:"workspaces,omitempty"`
	Action     string   `json:"action,omitempty" yaml:"action,omitempty"`
	Reason     string   `json:"reason,omitempty" yaml:"reason,omitempty"`
	Escalate   bool     `json:"escalate,omitempty" yaml:"escalate,omitempty"`
	AllowRead  []string `json:"allowRead,omitempty" yaml:"allowRead,omitempty"`
	Sockets    []string `json:"sockets,omitempty" yaml:"sockets,omitempty"`
	KeepEnv    []string `json:"keepEnv,omitempty" yaml:"keepEnv,omitempty"`
}

func (e Entry) equal(other Entry) bool { return reflect.DeepEqual(e.compact(), other.compact()) }

func (e Entry) compact() Entry {
	for _, list := range []*[]string{&e.Except, &e.Workspaces, &e.AllowRead, &e.Sockets, &e.KeepEnv} {
		if len(*list) == 0 {
			*list = nil
		}
	}
	return e
}

// value is the entry in the shortest form that a list has for it. A field that the list does not know is left for the loader to refuse.
func (e Entry) value(key string) any {
	switch {
	case key != Rules && e.equal(Entry{Pattern: e.Pattern}):
		return e.Pattern
	case key == string(policy.AllowedDirs) && e.equal(Entry{Pattern: e.Pattern, Workspaces: e.Workspaces}):
		return struct {
			Path       string
			Workspaces []string
		}{e.Pattern, e.Workspaces}
	}
	return e
}

// pathLists returns the lists of paths that the page edits.
func pathLists(p *policy.Policy) map[policy.Kind][]*policy.Rule {
	return map[policy.Kind][]*policy.Rule{
		policy.AllowedDirs: p.AllowedDirs, policy.NoWrite: p.NoWrite,
		policy.NoRead: p.NoRead, policy.AllowRead: p.AllowRead, policy.DeniedRoots: p.DeniedRoots,
	}
}

// rows returns the entries of a list, as the loader has read them.
func rows(p *policy.Policy, key string) ([]Row, error) {
	list := []Row{}
	if key == Rules {
		for _, r := range p.Commands.Rules {
			list = append(list, Row{Line: r.Line, Entry: Entry{
				Tool: r.Tool, Pattern: r.Pattern, Action: string(r.Action), Reason: r.Reason, Escalate: r.Escalate,
				AllowRead: texts(r.Opens.AllowRead), Sockets: texts(r.Opens.Sockets), KeepEnv: slices.Clone(r.Opens.KeepEnv),
			}})
		}
		return list, nil
	}
	rules, ok := pathLists(p)[policy.Kind(key)]
	if !ok {
		return nil, fmt.Errorf("%q is not a list that can be edited here", key)
	}
	for _, r := range rules {
		e := Entry{Pattern: r.Text, Except: texts(r.Except), Workspaces: texts(r.Workspaces)}
		if r.Ask {
			e.Action = string(policy.Ask)
		}
		list = append(list, Row{Line: r.Line, Entry: e})
	}
	return list, nil
}

func texts(rules []*policy.Rule) (all []string) {
	for _, r := range rules {
		all = append(all, r.Text)
	}
	return all
}
