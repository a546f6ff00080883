package guard

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/disk"
	"github.com/paddock-sandbox/paddock/policy/gitdir"
)

// checkedIn reports whether a commit that no confined command made has this content at this path.
func (g *Guard) checkedIn(path string) bool {
	stat, err := os.Lstat(path)
	repo, ok := gitdir.Above(filepath.Dir(path))
	if err != nil || !ok || policy.Within(path, repo.Common) || hasOtherName(path) {
		return false
	}
	if g.passed[path].Equal(disk.Changed(stat)) {
		return true
	}
	name, _ := filepath.Rel(repo.Root, path)
	name = filepath.ToSlash(name)
	// HEAD alone would not do: a checkout moves it only after it has written the files.
	listed, _ := g.plan.Git(repo, nil, "rev-list", "--all", "--full-history", "--", name)
	commits := strings.Fields(listed)
	if len(commits) == 0 || strings.Contains(name, "\n") {
		return false
	}
	versions, _ := g.plan.Git(repo, []byte(strings.Join(commits, ":"+name+"\n")+":"+name+"\n"), "cat-file", "--batch-check=%(objectname)")
	blob, own := g.blobOf(repo, path), g.usersOwn()
	for i, version := range strings.Split(versions, "\n") {
		if i < len(commits) && blob != "" && version == blob && slices.ContainsFunc(holders(repo, commits[i]), own) {
			if disk.Settled(stat) {
				g.passed[path] = disk.Changed(stat)
			}
			return true
		}
	}
	return false
}

// blobOf returns the name that git gives the content of a file or a link, or "".
func (g *Guard) blobOf(repo gitdir.Repo, path string) string {
	content, err := disk.ReadExact(path, maxVetted)
	if target, notLink := os.Readlink(path); notLink == nil {
		content, err = []byte(target), nil
	}
	if err != nil {
		return ""
	}
	blob, _ := g.plan.Git(repo, content, "hash-object", "--no-filters", "--stdin")
	return strings.TrimSpace(blob)
}

// holders returns the files that could show when an object was stored: its own, and the indexes of its packs.
func holders(repo gitdir.Repo, object string) []string {
	objects := filepath.Join(repo.Common, "objects")
	name, err := hex.DecodeString(object)
	if err != nil || len(name) == 0 {
		return nil
	}
	files := []string{filepath.Join(objects, object[:2], object[2:])}
	packs, _ := os.ReadDir(filepath.Join(objects, "pack"))
	for _, pack := range packs {
		if file := filepath.Join(objects, "pack", pack.Name()); strings.HasSuffix(file, ".idx") {
			if index, _, _ := disk.ReadFile(file, 256<<20); bytes.Contains(index, name) {
				files = append(files, file)
			}
		}
	}
	return files
}

// NoteStale tells the user of protected files that a checkout or a merge in the sandbox could not update. Git itself exits with 0.
func (g *Guard) NoteStale() {
	repo, ok := gitdir.At(g.plan.Workspace)
	var names []string
	for path := range g.Known {
		if name, err := filepath.Rel(repo.Root, path); err == nil && filepath.IsLocal(name) && !strings.Contains("/"+name+"/", "/.git/") {
			names = append(names, name)
		}
	}
	if !ok || len(names) == 0 {
		return
	}
	if stat, err := os.Lstat(filepath.Join(repo.Dir, "logs", "HEAD")); err != nil || disk.Changed(stat).Before(g.Started) {
		return
	}
	// Each change is ":mode mode blob blob status", then its path.
	changes, _ := g.plan.Git(repo, nil, append([]string{"diff-tree", "-r", "-z", "HEAD@{1}", "HEAD", "--"}, names...)...)
	for change := range slices.Chunk(strings.Split(changes, "\x00"), 2) {
		fields, path := strings.Fields(change[0]), filepath.Join(repo.Root, change[len(change)-1])
		if len(fields) != 5 {
			continue
		}
		if blob := g.blobOf(repo, path); blob == fields[3] || blob == "" && fields[4] == "D" {
			continue
		}
		mend := "git restore --source HEAD --staged --worktree -- "
		if fields[4] == "D" {
			mend = "rm -- "
		}
		g.notify(fmt.Sprintf("%s is protected, so git could not update it. To finish, run this outside the sandbox: %s%s", path, mend, enforce.Quote(path)))
	}
}
