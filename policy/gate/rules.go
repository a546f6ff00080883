package gate

import (
	"fmt"
	"slices"
	"sync"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate/shell"
)

// ruleSet is the command rules of one shell, indexed by how their patterns
// begin, so that a call costs about the same however many there are.
type ruleSet struct {
	policy  *policy.Policy
	dialect shell.Dialect

	once      sync.Once
	rules     []rule
	byStart   map[start][]int // positions in rules
	byProgram map[string][]int
	longest   int // of the texts in a start
}

type start struct{ program, operand string }

type rule struct {
	*policy.CommandRule
	set     *ruleSet
	once    sync.Once
	pattern *shell.Pattern
}

func (r *rule) compiled() *shell.Pattern {
	r.once.Do(func() { r.pattern = shell.Compile(r.set.dialect, r.Pattern, r.set.policy.Dirs.Home) })
	return r.pattern
}

func (r *rule) String() string {
	return fmt.Sprintf("the rule '%s' (line %d)", Printable(r.Pattern), r.Line)
}

func (r *rule) explain() string {
	why := "allowed by " + r.String()
	switch r.Action {
	case policy.Ask:
		why = "it needs approval, by " + r.String()
	case policy.Deny:
		if why = "denied by " + r.String(); r.Reason == "" {
			return why + ". Do not try another spelling; do without it, or ask the user to run it"
		}
	}
	if r.Reason != "" {
		why += ": " + Printable(r.Reason)
	}
	return why
}

func (s *ruleSet) index() {
	all := s.policy.Commands.Rules
	s.rules, s.byStart, s.byProgram = make([]rule, len(all)), make(map[start][]int, len(all)), map[string][]int{}
	for i := range all {
		s.rules[i].CommandRule, s.rules[i].set = &all[i], s
		if all[i].Tool != "" && all[i].Tool != string(s.dialect) {
			continue
		}
		var key start
		key.program, key.operand = shell.Keys(s.dialect, all[i].Pattern)
		s.byStart[key] = append(s.byStart[key], i)
		if key.operand != "" {
			s.byProgram[key.program] = append(s.byProgram[key.program], i)
		}
		s.longest = max(s.longest, len(key.program), len(key.operand))
	}
}

// candidates returns the positions of the rules that may match, the last first.
func (s *ruleSet) candidates(names, args []string, open bool) []int {
	s.once.Do(s.index)
	var found []int
	for _, name := range names {
		for end := range min(len(name), s.longest) + 1 {
			found = append(found, s.byStart[start{name[:end], ""}]...)
		}
		if open {
			found = append(found, s.byProgram[name]...)
			continue
		}
		for _, arg := range args {
			for end := range min(len(arg), s.longest) {
				found = append(found, s.byStart[start{name, arg[:end+1]}]...)
			}
		}
	}
	slices.Sort(found)
	slices.Reverse(found)
	return slices.Compact(found)
}

// match returns the last rule that matches the command, and a later ask or deny rule that might.
func (s *ruleSet) match(c *shell.Command) (certain, possible *rule) {
	for _, i := range s.candidates(c.Keys()) {
		r := &s.rules[i]
		if r.Action == policy.Allow {
			if r.compiled().Narrow(c) {
				return r, possible
			}
			continue
		}
		switch r.compiled().Wide(c) {
		case shell.Yes:
			return r, possible
		case shell.Maybe:
			if possible == nil {
				possible = r
			}
		}
	}
	return nil, possible
}

// Overridden describes each command rule that a later rule always overrides.
func (g *Gate) Overridden() (notices []string) {
	for i, r := range g.policy.Commands.Rules {
		var by *rule
		for _, set := range []*ruleSet{&g.pwsh, &g.bash} {
			if r.Tool != "" && r.Tool != string(set.dialect) {
				continue
			}
			if by = set.overrider(i); by == nil {
				break
			}
		}
		if by != nil {
			notices = append(notices, fmt.Sprintf("%s is always overridden by %s, because the last match wins; move it below that rule, or remove it", &by.set.rules[i], by))
		}
	}
	return notices
}

func (s *ruleSet) overrider(i int) *rule {
	program, operand := shell.Keys(s.dialect, s.policy.Commands.Rules[i].Pattern)
	for _, j := range s.candidates([]string{program}, []string{operand}, false) {
		if j > i && s.rules[j].compiled().Covers(s.rules[i].compiled()) {
			return &s.rules[j]
		}
	}
	return nil
}
