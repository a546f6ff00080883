package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate/shell"
)

func opens(r *policy.CommandRule) bool {
	return len(r.Opens.AllowRead)+len(r.Opens.Sockets)+len(r.Opens.KeepEnv) > 0
}

// opened returns the rule whose allowRead, sockets and keepEnv the line gets:
// one that narrowly matches every part that is not neutral, when nothing else
// in the line could reach what it opens.
func (c *call) opened(script *shell.Script, parts []part) *policy.CommandRule {
	i := slices.IndexFunc(parts, func(p part) bool { return p.rule != nil && p.rule.Action != policy.Deny && opens(p.rule.CommandRule) })
	if i < 0 {
		return nil
	}
	r := parts[i].rule
	own := map[*shell.Command]bool{}
	alone := len(script.Doubts) == 0
	for _, p := range parts {
		own[p.Command] = p.rule == r && r.compiled().Narrow(p.Command) || p.Covered && p.neutral && own[p.Parent]
		bystander := len(p.Risks) == 0 && (p.neutral || p.rule != nil && p.rule.Action == policy.Allow) &&
			(p.Kind == shell.Wrapper || p.Kind == shell.Helper && !p.Pries())
		alone = alone && (own[p.Command] || bystander)
	}
	alone = alone && !slices.ContainsFunc(script.Files, func(f shell.File) bool { return !own[f.By] && !c.plainFile(f) })
	alone = alone && !slices.ContainsFunc(script.Variables, func(name string) bool {
		return !r.compiled().Mentions(name) && slices.ContainsFunc(r.Opens.KeepEnv, func(pattern string) bool {
			return doublestar.MatchUnvalidated(strings.ToUpper(pattern), strings.ToUpper(name))
		})
	})
	if !alone {
		c.add(Finding{Rule: r.String(), Line: r.Line, Why: fmt.Sprintf("%s opens nothing here, because the line does more than it covers. Run that command alone", r)})
		return nil
	}
	c.add(Finding{Rule: r.String(), Line: r.Line, Kernel: true, Why: r.String() + " opens its allowRead, sockets and keepEnv for this command"})
	return r.CommandRule
}

// plainFile reports whether a file is certain to lead to nothing that a rule could open.
func (c *call) plainFile(f shell.File) bool {
	if f.Path == "" || isStream(f.Path) {
		return f.Path != ""
	}
	s, err := c.scope(c.runMode(), nil)
	if err != nil {
		return false
	}
	a, err := s.ReadAccess(f.Path)
	return err == nil && len(a.Fences) == 0 && (!a.Dir || f.Use == shell.List) && !policy.Within(a.Path, "/proc")
}
