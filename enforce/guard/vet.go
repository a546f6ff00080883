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
	inertSettings    = []string{"$schema", "permissions", "model", "theme", "outputStyle", "includeCoAuthoredBy", "attribution", "spinnerTipsEnabled"}
	inertPermissions = []string{"allow", "ask", "deny", "additionalDirectories"}
	inertGitKeys     = []string{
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
	case err != nil || hasOtherName(path):
		return disk.Absent(err)
	case len(bytes.TrimSpace(text)) == 0: // as every file is at first; it is looked at again when written
		return true
	case p.Git == gitdir.ConfigFile:
		_, all := g.inertGitConfig(text, filepath.Dir(name))
		return all
	case p.Git == gitdir.Commondir:
		return string(text) == "../..\n" && filepath.Base(filepath.Dir(filepath.Dir(name))) == "worktrees"
	case p.Git == gitdir.Pointer: // what it points to is examined in turn, but the workspace's own could claim a grant
		return filepath.Dir(name) != g.plan.Workspace
	}
	return p.Git == 0 && strings.Contains(filepath.Base(name), ".json") && inertJSON(text, inertSettings)
}

func inertJSON(text []byte, known []string) bool {
	var settings map[string]json.RawMessage
	if json.Unmarshal(text, &settings) != nil {
		return false
	}
	for key, value := range settings {
		empty := string(bytes.Join(bytes.Fields(value), nil)) == "{}"
		if !empty && !slices.Contains(known, key) || key == "permissions" && !inertJSON(value, inertPermissions) {
			return false
		}
	}
	return true
}

// hasOtherName reports whether a file could be changed through a hard link, once it is protected under this name.
func hasOtherName(path string) bool {
	info, _ := disk.Lstat(path)
	return info.Mode.IsRegular() && info.Links > 1
}

// inertGitConfig returns a config file with only the harmless settings of text, and whether those are all.
func (g *Guard) inertGitConfig(text []byte, dir string) (harmless []byte, all bool) {
	settings, err := gitdir.ParseConfig(string(text))
	kept := slices.DeleteFunc(slices.Clone(settings), func(s gitdir.Setting) bool {
		key := s.Section + "." + s.Name
		if key == "core.worktree" { // a checkout writes there
			tree, err := g.plan.ReadAccess(dir + "/" + s.Value)
			return err != nil || filepath.IsAbs(s.Value) || g.plan.Level(tree.Path) != policy.Writable
		}
		helper := s.Section != "user" && strings.Contains(strings.SplitN(s.Value, "/", 2)[0], "::") // as in ext::COMMAND
		return helper || !slices.Contains(inertGitKeys, key)
	})
	return gitdir.FormatConfig(kept...), err == nil && len(kept) == len(settings)
}

// disarm quarantines a file. A new repository's config is written back without what could run code, so it keeps its remotes.
func (g *Guard) disarm(p policy.Protection, file string) error {
	text, _ := disk.ReadExact(file, maxVetted)
	harmless, _ := g.inertGitConfig(text, filepath.Dir(p.Name))
	if err := g.quarantine(file, appeared); err != nil || p.Git != gitdir.ConfigFile || file != p.Path || len(harmless) == 0 {
		return err
	}
	_ = inFolder(file, func(name string) error { // else git has made a new one meanwhile
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			_, err = f.Write(harmless)
			f.Close()
		}
		return err
	})
	return nil
}
