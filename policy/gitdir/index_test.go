package gitdir

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestSubmodulesAreFoundInEveryFormOfIndex(t *testing.T) {
	for name, c := range map[string]struct{ format, then string }{
		"version 2": {"sha1", "update-index --index-version 2"},
		"version 3": {"sha1", "update-index --skip-worktree a"},
		"version 4": {"sha1", "update-index --index-version 4"},
		"split":     {"sha1", "update-index --split-index"},
		"SHA-256":   {"sha256", "update-index --index-version 4"},
	} {
		root := t.TempDir()
		git := func(input, args string) {
			cmd := exec.Command("git", strings.Fields(args)...)
			cmd.Dir, cmd.Stdin = root, strings.NewReader(input)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("git %s: %v: %s", args, err, out)
			}
		}
		git("", "init -q --object-format "+c.format)
		object, long := strings.Repeat("1", map[string]int{"sha1": 40, "sha256": 64}[c.format]), strings.Repeat("long/", 40)
		want, entries := []string{"lib/one", long + "two", "z"}, ""
		for _, file := range []string{"a", "lib/file.go", long + "file", "m", "mmmmmmmmm"} {
			entries += "100644 " + object + "\t" + file + "\n"
		}
		for _, link := range want {
			entries += "160000 " + object + "\t" + link + "\n"
		}
		git(entries, "update-index --index-info")
		git("", c.then)
		r, _ := At(root)
		if got := r.gitlinks(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
