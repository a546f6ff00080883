package guard

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/disk"
	"github.com/paddock-sandbox/paddock/policy/gitdir"
)

// These are lists of what is known to be safe. Anything else counts as able to run code.
var (
	inertSuffixes = []string{".md", ".txt", ".log", ".jsonl", ".gitignore", ".gitkeep", ".png", ".sqlite", ".sqlite-shm", ".sqlite-wal"}
	// Claude Code itself writes permissions when its user answers a prompt. They do not get a call past paddock's hook.
	inertSettings = []string{"$schema", "permissions", "model", "theme", "outputStyle", "includeCoAuthoredBy", "attribution", "spinnerTipsEnabled"}
	inertGitKeys  = []string{
		"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase", "core.precomposeunicode",
		"core.symlinks", "core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath", "core.sparsecheckout", "core.sparsecheckoutcone",
		"extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig", "extensions.relativeworktrees",
		"user.name", "user.email", "init.defaultbranch", "commit.gpgsign", "tag.gpgsign", "gc.auto", "index.sparse", "lfs.repositoryformatversion",
		"pull.rebase", "pull.ff", "push.default", "push.autosetupremote", "branch.remote", "branch.merge", "branch.rebase",
		"remote.url", "remote.fetch", "remote.tagopt", "remote.promisor", "remote.partialclonefilter", "submodule.url", "submodule.active",
	}
)

const maxVetted = 1 << 20

// harmful returns the files at or below path that could run code or switch paddock off.
func (g *Guard) harmful(p policy.Protection, path string) (files []string) {
	info, err := disk.Lstat(path)
	switch {
	case disk.Absent(err), p.Git == gitdir.Pointer && info.Mode.IsDir():
		return nil
	case info.Mode.IsDir():
		entries, err := os.ReadDir(path)
		if err != nil && !disk.Absent(err) {
			return []string{path}
		}
		for _, e := range entries {
			files = append(files, g.harmful(p, filepath.Join(path, e.Name()))...)
		}
		return files
	case !g.inert(p, path):
		return []string{path}
	}
	return nil
}

func (g *Guard) inert(p policy.Protection, path string) bool {
	// What counts is the name under which the file is opened, not that of a link's target.
	name := p.Name + strings.TrimPrefix(path, p.Path)
	switch {
	case p.Git == gitdir.Hooks && strings.HasSuffix(name, ".sample"):
		return true
	case p.Git == 0 && slices.ContainsFunc(inertSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }):
		return true
	}
	text, err := disk.ReadExact(path, maxVetted)
	switch {
	case err != nil:
		return disk.Absent(err)
	case len(bytes.TrimSpace(text)) == 0: // as every file is at first; it is looked at again when written
		return true
	case p.Git == gitdir.ConfigFile:
		return g.inertGitConfig(string(text), filepath.Dir(name))
	case p.Git == gitdir.Commondir:
		return string(text) == "../..\n" && filepath.Base(filepath.Dir(filepath.Dir(name))) == "worktrees"
	case p.Git == gitdir.Pointer: // what it points to is examined in turn, but the workspace's own could claim a grant
		return filepath.Dir(name) != g.plan.Workspace
	}
	return p.Git == 0 && strings.Contains(filepath.Base(name), ".json") && inertJSON(text)
}

func inertJSON(text []byte) bool {
	var settings map[string]json.RawMessage
	if json.Unmarshal(text, &settings) != nil {
		return false
	}
	for key, value := range settings {
		empty := string(bytes.Join(bytes.Fields(value), nil)) == "{}"
		if !empty && !slices.Contains(inertSettings, key) {
			return false
		}
	}
	return true
}

func (g *Guard) inertGitConfig(text, dir string) bool {
	settings, err := gitdir.ParseConfig(text)
	return err == nil && !slices.ContainsFunc(settings, func(s gitdir.Setting) bool {
		key := s.Section + "." + s.Name
		if key == "core.worktree" { // a checkout writes there
			tree, err := g.plan.ReadAccess(dir + "/" + s.Value)
			return err != nil || filepath.IsAbs(s.Value) || g.plan.Level(tree.Path) != policy.Writable
		}
		helper := s.Section != "user" && strings.Contains(strings.SplitN(s.Value, "/", 2)[0], "::") // as in ext::COMMAND
		return helper || !slices.Contains(inertGitKeys, key)
	})
}

// checkedIn reports whether a commit has this content at this path, and had it before the command started.
func (g *Guard) checkedIn(path string) bool {
	stat, err := os.Lstat(path)
	repo, ok := gitdir.Above(filepath.Dir(path))
	if err != nil || !ok || policy.Within(path, repo.Common) {
		return false
	}
	if g.passed[path].Equal(disk.Changed(stat)) {
		return true
	}
	content, err := disk.ReadExact(path, maxVetted)
	if target, notLink := os.Readlink(path); notLink == nil {
		content, err = []byte(target), nil
	}
	if err != nil {
		return false
	}
	name, _ := filepath.Rel(repo.Root, path)
	blob, err := g.plan.Git(repo, content, "hash-object", "--no-filters", "--stdin")
	if blob = strings.TrimSpace(blob); err != nil || len(blob) < 40 || !g.storedBefore(filepath.Join(repo.Common, "objects"), blob) {
		return false
	}
	// HEAD alone would not do: a checkout moves it only after it has written the files.
	versions, _ := g.plan.Git(repo, nil, "rev-list", "--all", "--objects", "--full-history", "--", name)
	if !strings.Contains(versions, "\n"+blob+" "+name+"\n") {
		return false
	}
	if disk.Settled(stat) {
		g.passed[path] = disk.Changed(stat)
	}
	return true
}

// storedBefore reports whether the command cannot have added the object itself.
func (g *Guard) storedBefore(objects, blob string) bool {
	old := func(name string) bool {
		stat, err := os.Lstat(filepath.Join(objects, name))
		return disk.Absent(err) || err == nil && disk.Changed(stat).Before(g.Started)
	}
	loose := filepath.Join(blob[:2], blob[2:])
	if _, err := os.Lstat(filepath.Join(objects, loose)); err == nil {
		return old(loose)
	}
	return old("pack") && old("info/alternates")
}
