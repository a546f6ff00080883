package codex

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/policy"
)

// entry is a path of a permission profile. A relative one starts at the workspace.
type entry struct{ path, access string }

// entries returns those of the profile in force, and of the profiles that it extends.
func (c config) entries() (entries []entry) {
	if c.SandboxMode != "" { // it turns profiles off
		return nil
	}
	access := map[string]string{}
	add := func(path string, value any) {
		if text, ok := value.(string); ok && access[path] == "" {
			access[path] = strings.Replace(text, "none", "deny", 1)
		}
	}
	profile := c.Permissions[c.Profile]
	for range c.Permissions { // no chain is longer, unless it is a loop
		for path, value := range profile.Filesystem {
			add(path, value)
			below, _ := value.(map[string]any)
			for rest, value := range below {
				switch {
				case path != ":workspace_roots" && path != ":project_roots":
					add(filepath.Join(path, rest), value)
				case strings.HasPrefix(rest, "**/"):
					add(rest, value)
				default:
					add("./"+filepath.Clean(rest), value)
				}
			}
		}
		profile = c.Permissions[profile.Extends]
	}
	for _, path := range slices.Sorted(maps.Keys(access)) {
		entries = append(entries, entry{path, access[path]})
	}
	return entries
}

// Import implements [integration.Host]. It reads the user's rules and config.toml.
func (Host) Import(s integration.Setup) (change integration.Change, err error) {
	rules, err := readRules(ruleFiles(s, false), false)
	if err != nil {
		return change, err
	}
	c, err := readConfig(filepath.Join(folder(s), "config.toml"))
	if err != nil {
		return change, err
	}
	change.Rules.Commands, change.Notes = rules.asPolicy(), rules.notes
	if len(rules.commands) > 0 && rules.commands[0].Action == policy.Allow {
		change.Notes = append(change.Notes, "an allow rule ran its command outside Codex's sandbox; in the policy it skips the prompt and stays inside, and with `escalate: true` it may ask for the network")
	}
	for _, root := range c.WorkspaceWrite.WritableRoots {
		if why := integration.Unusable(root); why != "" {
			change.Notes = append(change.Notes, fmt.Sprintf("not imported: %q in writable_roots: %s", root, why))
			continue
		}
		if !filepath.IsAbs(root) && !strings.HasPrefix(root, "~") {
			root = filepath.Join(folder(s), root)
		}
		change.Rules.AllowedDirs = append(change.Rules.AllowedDirs, integration.Grant{Path: integration.Short(integration.Literal(root), s.Dirs.Home)})
	}
	importProfile(&change, c.entries(), s.Dirs.Home)
	for _, dir := range s.Projects() {
		if project, _ := filepath.Glob(filepath.Join(dir, ".codex", "*")); len(project) > 0 {
			change.Notes = append(change.Notes, fmt.Sprintf("not imported: %s, which is one project's; its prompt and forbidden rules still apply", filepath.Join(dir, ".codex")))
		}
	}
	return change, nil
}

// importProfile converts entries among which the most specific path wins.
func importProfile(change *integration.Change, entries []entry, home string) {
	for i, e := range entries {
		entries[i].path = strings.ReplaceAll(integration.Short(e.path, home), "$", "$$")
	}
	below := func(inner, outer entry) bool {
		return inner.path != outer.path && strings.HasPrefix(inner.path, strings.TrimSuffix(outer.path, "/")+"/")
	}
	for _, e := range entries {
		inWorkspace := strings.HasPrefix(e.path, "./") || strings.HasPrefix(e.path, "**/")
		switch why := integration.Unusable(e.path); {
		case why != "":
			change.Notes = append(change.Notes, fmt.Sprintf("not imported: %q = %q: %s", e.path, e.access, why))
		case strings.HasPrefix(e.path, ":") || e.path == "./.":
			if e.access == "deny" || e.path == ":root" && e.access == "write" {
				change.Notes = append(change.Notes, fmt.Sprintf("not imported: %s = %q: the policy has no such place", e.path, e.access))
			}
		case e.access == "deny":
			fence := integration.Fence{Pattern: e.path}
			for _, inner := range entries {
				if inner.access != "deny" && below(inner, e) {
					fence.Except = append(fence.Except, inner.path)
				}
			}
			change.Rules.NoRead = append(change.Rules.NoRead, fence)
		case e.access == "write" && !inWorkspace:
			change.Rules.AllowedDirs = append(change.Rules.AllowedDirs, integration.Grant{Path: e.path})
		case e.access == "read" && (inWorkspace || slices.ContainsFunc(entries, func(outer entry) bool { return outer.access == "write" && below(e, outer) })):
			change.Rules.NoWrite = append(change.Rules.NoWrite, e.path)
			for _, inner := range entries {
				if inner.access == "write" && below(inner, e) {
					change.Notes = append(change.Notes, fmt.Sprintf("not imported: %s = \"write\": noWrite %s has no exceptions", inner.path, e.path))
				}
			}
		}
	}
}
