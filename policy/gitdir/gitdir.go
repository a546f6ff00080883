// Package gitdir finds the files that make git run code for a repository.
//
// It reads git's own layout and config syntax and never starts git, so it is
// quick enough for every command and safe on a repository that cannot be trusted.
// It errs towards naming too much: a conditional include always counts.
package gitdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy/disk"
)

// Role is what git uses a file for.
type Role int8

// The roles.
const (
	Hooks      Role = iota + 1 // a folder of hooks, or one hook
	ConfigFile                 // a config file
	Pointer                    // a .git that is not a folder, or does not exist yet; or the pointer back to one
	Commondir                  // says where a git folder's config and hooks are
)

// Trigger is a path, which need not exist, whose content could make git run code.
type Trigger struct {
	Path string
	Role Role
}

// Repo is a work tree and its git folders.
type Repo struct {
	Root   string
	Dir    string // its own git folder
	Common string // the one that it shares with other worktrees; else Dir
}

// At returns the repository whose work tree starts at root.
func At(root string) (Repo, bool) {
	dir := filepath.Join(root, ".git")
	stat, err := os.Stat(dir)
	if err != nil {
		return Repo{}, false
	}
	if !stat.IsDir() {
		target, ok := strings.CutPrefix(line(dir), "gitdir: ")
		if !ok {
			return Repo{}, false
		}
		dir = resolve(from(root, target))
	}
	return inFolder(root, dir), true
}

func inFolder(root, dir string) Repo {
	r := Repo{Root: root, Dir: dir, Common: dir}
	if common := line(filepath.Join(dir, "commondir")); common != "" {
		r.Common = resolve(from(dir, common))
	}
	return r
}

// Above returns the repository whose work tree holds the folder dir.
func Above(dir string) (Repo, bool) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if r, ok := At(dir); ok {
			return r, true
		}
	}
	return Repo{}, false
}

// line returns the content of a file of one line, or "".
func line(file string) string {
	text, _, _ := disk.ReadFile(file, 32<<10)
	return strings.TrimRight(string(text), "\r\n")
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

// Linked returns the git folder that a linked worktree or a submodule at root
// commits to. It returns "" unless that folder points back at root, so that a
// forged .git file gains nothing.
func Linked(root string) string {
	if info, err := disk.Lstat(filepath.Join(root, ".git")); err != nil || !info.Mode.IsRegular() {
		return ""
	}
	if r, ok := At(root); ok && isGitFolder(r.Common) && r.commonIsOwn() && worktreeOf(r.Dir) == root {
		return r.Common
	}
	return ""
}

// commonIsOwn reports whether the common folder is where git itself would have put it.
func (r Repo) commonIsOwn() bool {
	return r.Common == r.Dir || filepath.Dir(r.Dir) == filepath.Join(r.Common, "worktrees")
}

// worktreeOf returns the work tree that a git folder says it belongs to, or "".
func worktreeOf(dir string) string {
	if back := line(filepath.Join(dir, "gitdir")); back != "" {
		return filepath.Dir(resolve(from(dir, back)))
	}
	c := Config{}.with(filepath.Join(dir, "config"), filepath.Join(dir, "config.worktree"))
	if trees := c.core("worktree"); len(trees) > 0 {
		return resolve(from(dir, trees[len(trees)-1]))
	}
	return ""
}

func isGitFolder(dir string) bool {
	info, err := disk.Lstat(filepath.Join(dir, "HEAD"))
	if err != nil || info.Mode.IsDir() {
		return false
	}
	// Git insists on a HEAD that is a link, a reference or an object name.
	head := line(filepath.Join(dir, "HEAD"))
	return !info.Mode.IsRegular() || strings.HasPrefix(head, "ref:") ||
		len(head) >= 40 && strings.Trim(head[:40], "0123456789abcdefABCDEF") == "" || head == ""
}

// Triggers returns what makes git run code when it is used at root, each
// trigger before those that it leads to. With above, a repository that starts
// higher up counts too. user is the [UserConfig].
func Triggers(root string, above bool, user Config) ([]Trigger, error) {
	f := finder{user: user}
	r, ok := f.worktree(root)
	if !ok && above {
		r, ok = Above(root)
	}
	if ok {
		f.repo(r)
	}
	// Without a valid .git, git takes a folder that has a HEAD for a repository of its own.
	if isGitFolder(root) {
		f.repo(inFolder(root, root))
	}
	return f.triggers, f.err
}

const maxNesting = 32

type finder struct {
	user     Config
	triggers []Trigger
	done     []Repo
	err      error
}

func (f *finder) worktree(root string) (Repo, bool) {
	dotGit := filepath.Join(root, ".git")
	stat, err := os.Stat(dotGit)
	if err != nil || !stat.IsDir() {
		f.triggers = append(f.triggers, Trigger{dotGit, Pointer})
	}
	if err != nil {
		return Repo{}, false
	}
	return At(root)
}

func (f *finder) repo(r Repo) {
	if slices.Contains(f.done, r) {
		return
	}
	f.done = append(f.done, r)
	f.triggers = append(f.triggers, Trigger{filepath.Join(r.Dir, "commondir"), Commondir})
	c := f.user.with(filepath.Join(r.Common, "config"), filepath.Join(r.Dir, "config.worktree"))
	if c.Err != nil {
		f.err = c.Err
	}
	f.triggers = slices.Concat(f.triggers, c.Triggers(r.Root), hooks(filepath.Join(r.Common, "hooks")))
	if r.Common != r.Dir {
		f.triggers = append(f.triggers, Trigger{filepath.Join(r.Dir, "gitdir"), Pointer})
		f.folder(r.Common)
	} else {
		f.folders(filepath.Join(r.Dir, "worktrees"), 0)
	}
	f.folders(filepath.Join(r.Dir, "modules"), 0)
}

// folder adds a git folder that was found from another, with the work tree that it names.
func (f *finder) folder(dir string) {
	root := worktreeOf(dir)
	if root == "" && filepath.Base(dir) == ".git" {
		root = filepath.Dir(dir)
	}
	if slices.ContainsFunc(f.done, func(r Repo) bool { return r.Dir == dir }) {
		return
	}
	if f.repo(inFolder(root, dir)); root != "" {
		if r, ok := f.worktree(root); ok {
			f.repo(r)
		}
	}
}

// folders adds the git folders below dir. A submodule's name may have slashes, so they can be nested.
func (f *finder) folders(dir string, depth int) {
	if stat, err := os.Stat(dir); err != nil || !stat.IsDir() {
		return
	}
	// Git finds a folder by name even where it cannot be listed.
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) {
		f.err = fmt.Errorf("%w; make it readable (chmod u+rx)", err)
	}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		if _, err := disk.Lstat(filepath.Join(path, "config")); isGitFolder(path) || err == nil && !isFolder(filepath.Join(path, "config")) {
			f.folder(resolve(path))
		} else if e.IsDir() && depth < maxNesting {
			f.folders(path, depth+1)
		}
	}
}

func isFolder(path string) bool {
	info, _ := disk.Lstat(path)
	return info.Mode.IsDir()
}

// Triggers returns the config's files and the hooks that it names for the work tree at root, which may be "".
func (c Config) Triggers(root string) (triggers []Trigger) {
	for _, file := range c.Files {
		triggers = append(triggers, Trigger{file, ConfigFile})
	}
	for _, value := range c.core("hookspath") {
		if dir := c.path(root, value); filepath.IsAbs(dir) {
			triggers = append(triggers, hooks(dir)...)
			if filepath.Base(dir) == "_" { // husky's hooks there only call those in the folder above
				triggers = append(triggers, hooks(filepath.Dir(dir))...)
			}
		}
	}
	return triggers
}

// hooks returns a hooks folder and the links in it, which often lead to scripts in the work tree.
func hooks(dir string) []Trigger {
	triggers := []Trigger{{dir, Hooks}}
	if stat, err := os.Stat(dir); err != nil || !stat.IsDir() {
		return triggers
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type()&fs.ModeSymlink != 0 {
			triggers = append(triggers, Trigger{from(dir, e.Name()), Hooks})
		}
	}
	return triggers
}

// ExcludesFile returns the ignore file that the user's settings add to the repository's own.
func (r Repo) ExcludesFile(user Config) string {
	c := user.with(filepath.Join(r.Common, "config"))
	if files := c.core("excludesfile"); len(files) > 0 {
		return c.path(r.Root, files[len(files)-1])
	}
	return filepath.Join(c.xdg(), "ignore")
}
