package opencode

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/integration/settings"
	"github.com/paddock-sandbox/paddock/policy"
)

// rule is one of opencode's. The last that matches wins, and in a pattern * also matches a slash.
type rule struct {
	permission, pattern string
	action              policy.Action
}

func (r rule) String() string { return fmt.Sprintf("%s %q (%s)", r.permission, r.pattern, r.action) }

func (r rule) catchAll() bool { return strings.Trim(r.pattern, "*") == "" }

// overlaps reports whether two rules may match one path, by how their patterns start.
func (r rule) overlaps(other rule) bool {
	a, b := r.pattern[:strings.IndexAny(r.pattern+"*", "*?")], other.pattern[:strings.IndexAny(other.pattern+"*", "*?")]
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// readRules merges the files as opencode does: a key that a later file sets again keeps its place.
func readRules(files []*settings.JSON) (rules []rule, err error) {
	for _, file := range files {
		var all any
		if err := file.Decode(&all, "permission"); err != nil {
			return nil, err
		}
		values, _ := all.(map[string]any)
		keys := file.Keys("permission")
		if action, ok := all.(string); ok {
			values, keys = map[string]any{"*": action}, []string{"*"}
		}
		for _, key := range keys {
			actions, _ := values[key].(map[string]any)
			patterns := file.Keys("permission", key)
			at := slices.IndexFunc(rules, func(r rule) bool { return r.permission == key })
			if at < 0 {
				at = len(rules)
			}
			if actions == nil { // one action, which replaces the earlier file's patterns
				actions, patterns = map[string]any{"*": values[key]}, []string{"*"}
				rules = slices.DeleteFunc(rules, func(r rule) bool { return r.permission == key })
			}
			for _, pattern := range patterns {
				r := rule{key, pattern, policy.Action(fmt.Sprint(actions[pattern]))}
				if rest, ok := strings.CutPrefix(pattern, "$HOME"); ok {
					r.pattern = "~" + rest
				}
				if !slices.Contains([]policy.Action{policy.Allow, policy.Ask, policy.Deny}, r.action) {
					return nil, fmt.Errorf("%s: the action of %s is not allow, ask or deny; mend it and try again", file.Path(), r)
				}
				i := at
				for i < len(rules) && rules[i].permission == key && rules[i].pattern != r.pattern {
					i++
				}
				if i < len(rules) && rules[i].permission == key {
					rules[i] = r
				} else {
					rules = slices.Insert(rules, i, r)
				}
			}
		}
	}
	return rules, nil
}

// governing returns the rules for one permission, from its last catch-all on.
func governing(rules []rule, permission string) (kept []rule) {
	for _, r := range rules {
		if matches, _ := path.Match(r.permission, permission); matches && r.catchAll() {
			kept = []rule{r}
		} else if matches {
			kept = append(kept, r)
		}
	}
	return kept
}

type importer struct{ integration.Change }

// Import implements [integration.Host]. It reads the user's config files.
func (Host) Import(s integration.Setup) (integration.Change, error) {
	files, err := configs(s)
	if err != nil {
		return integration.Change{}, err
	}
	rules, err := readRules(files)
	if err != nil {
		return integration.Change{}, err
	}
	var m importer
	rules = slices.DeleteFunc(rules, func(r rule) bool {
		why := integration.Unusable(r.pattern)
		if strings.Contains(r.pattern, "{env:") || strings.Contains(r.pattern, "{file:") {
			why = "opencode fills part of it in when it starts; write it out"
		}
		if why != "" {
			m.skip(r, why)
		}
		return why != ""
	})
	m.commands(governing(rules, "bash"))
	m.fences(governing(rules, "read"), policy.Ask)
	m.edits(governing(rules, "edit"))
	outside := governing(rules, "external_directory")
	m.grants(outside)
	m.fences(outside, policy.Deny)
	for _, r := range rules {
		if !slices.Contains([]string{"*", "bash", "read", "edit", "external_directory"}, r.permission) {
			m.skip(r, "the policy has no rules for this permission; opencode still applies it")
		}
	}
	for _, file := range files {
		for _, agent := range file.Keys("agent") {
			if slices.Contains(file.Keys("agent", agent), "permission") {
				m.skip("the rules of the agent "+agent, "a policy holds for every agent; opencode still applies them")
			}
		}
	}
	for _, dir := range s.Projects() {
		for _, base := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
			if file, err := settings.Load(filepath.Join(dir, base)); err == nil && slices.Contains(file.Keys(), "permission") {
				m.skip(file.Path(), "it is one project's; opencode still applies it")
			}
		}
	}
	return m.Change, nil
}

func (m *importer) skip(what any, why string) {
	m.Notes = append(m.Notes, fmt.Sprintf("not imported: %s: %s", what, why))
}

func (m *importer) commands(rules []rule) {
	for _, r := range rules {
		switch {
		case r.catchAll() && r.action == policy.Allow: // what opencode does anyway, and no reason to skip other hosts' prompts
		case r.catchAll():
			m.Rules.Settings = []integration.Setting{{Key: "commands.default", Value: r.action}}
		case strings.ContainsAny(r.pattern, "&|;<>`\n"):
			m.skip(r, "a command rule matches one simple command, without its redirections; opencode still applies this one")
		default:
			pattern := strings.NewReplacer(`"`, "", "'", "").Replace(r.pattern) // rules see words after quote removal
			m.Rules.Commands = append(m.Rules.Commands, integration.Command{Pattern: pattern, Action: r.action})
		}
	}
}

// fences converts the rules that are at least as strict as mildest. A later, milder rule is an exception to each.
func (m *importer) fences(rules []rule, mildest policy.Action) {
	for i, r := range rules {
		if mildest.Stricter(r.action) {
			continue
		}
		var except []string
		for _, later := range rules[i+1:] {
			// An ask that becomes no fence of its own must not reopen one.
			if r.action.Stricter(later.action) && later.overlaps(r) && (later.action == policy.Allow || mildest == policy.Ask) {
				except = append(except, globs(later.pattern)...)
			}
		}
		for _, pattern := range m.paths(r) {
			m.Rules.NoRead = append(m.Rules.NoRead, integration.Fence{Pattern: pattern, Except: except, Action: r.action})
		}
	}
}

func (m *importer) edits(rules []rule) {
	for _, r := range rules {
		switch {
		case r.action == policy.Deny:
			m.Rules.NoWrite = append(m.Rules.NoWrite, m.paths(r)...)
		case r.action == policy.Ask:
			m.skip(r, "the policy cannot ask about a write; opencode still applies this one")
		case len(m.Rules.NoWrite) > 0:
			m.skip(r, "noWrite has no exceptions, so this path is read-only if an imported rule covers it")
		}
	}
}

func (m *importer) grants(rules []rule) {
	for i, r := range rules {
		switch dir := strings.TrimRight(r.pattern, "*"); {
		case r.action != policy.Allow, r.catchAll() && r.permission == "*":
		case strings.Trim(r.pattern, "*/") == "":
			m.skip(r, "name the directories to trust, with `paddock trust`")
		case slices.ContainsFunc(rules[i:], func(later rule) bool { return later.action == policy.Ask && later.overlaps(r) }):
			m.skip(r, "a later rule asks about part of it, and the policy cannot ask about a write")
		case !strings.HasSuffix(dir, "/") || strings.ContainsAny(dir, "*?"):
			m.skip(r, "only whole directories can be trusted; use `paddock trust`")
		default:
			m.Rules.AllowedDirs = append(m.Rules.AllowedDirs, integration.Grant{Path: globs(r.pattern)[0]})
		}
	}
}

// paths is [globs] for a rule that takes access away, which is never dropped without a note.
func (m *importer) paths(r rule) []string {
	patterns := globs(r.pattern)
	if len(patterns) == 0 {
		m.skip(r, "it names every file, or has too many wildcards; opencode still applies it to its own tools")
	}
	return patterns
}

// globs returns the policy's patterns that together match what one of opencode's does, or nil.
func globs(pattern string) []string {
	for strings.Contains(pattern, "**") {
		pattern = strings.ReplaceAll(pattern, "**", "*")
	}
	pieces := strings.Split(strings.TrimSuffix(pattern, "/*"), "*")
	if strings.Trim(pattern, "*/") == "" || len(pieces) > 4 {
		return nil
	}
	literal := strings.NewReplacer("$", "$$", "[", "[[]", "{", "[{]", "}", "[}]").Replace
	all := []string{literal(pieces[0])}
	for i, piece := range pieces[1:] {
		var longer []string
		for _, start := range all {
			switch {
			case piece == "" && i == len(pieces)-2: // a policy's rule covers all that is below a match
				longer = append(longer, start+"*")
			case start == "" || strings.HasSuffix(start, "/"):
				longer = append(longer, start+"**/*"+literal(piece))
			default:
				longer = append(longer, start+"*"+literal(piece), start+"*/**/*"+literal(piece))
			}
		}
		all = longer
	}
	for i, glob := range all {
		if base, anyDepth := strings.CutPrefix(glob, "**/"); anyDepth && !strings.Contains(base, "/") {
			all[i] = base
		} else if !strings.Contains(glob, "/") {
			all[i] = "./" + glob // without a slash it would match at any depth
		}
	}
	return all
}
