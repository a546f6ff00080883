package enforcewindows

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
	"github.com/paddock-sandbox/paddock/policy"
)

var histories = flag.Int("histories", 6, "how many random histories TestAnyHistoryEndsInTheDeclaredGrants tries")

// A history changes the policy and the disk at random.
type history struct {
	*world
	random *rand.Rand
	keys   map[string]any
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), keys: map[string]any{}}
	h.world = newWorld(t, "code/app/.env", "code/app/.mcp.json", "code/app/gen/x", "code/blog/post", "code/dsh/x",
		"shared/a/out/x", "shared/b/out/", "shared/b/key.pem", "secret/open/x", "attic/")
	h.rootLast = seed%2 == 0
	h.other("shared/a", func(d *descriptor.Descriptor) {
		d.DACL = slices.Insert(d.DACL, 0, fullControlFor(descriptor.NewSID(5, 18)), descriptor.NewACE(descriptor.Deny, 0, 2, descriptor.NewSID(5, 7)))
		d.Labels = []descriptor.ACE{descriptor.NewACE(descriptor.Label, inheritedByAll, descriptor.NoWriteUp|descriptor.NoExecuteUp, descriptor.Low)}
	})
	h.other("code/dsh", func(d *descriptor.Descriptor) {
		d.DACL = slices.Insert(d.DACL, 0, denyACE(), allowACE(workspaceSID(h.root+"/code/dsh")))
		d.Labels = []descriptor.ACE{writable.label(true)}
	})
	if seed%4 == 1 || seed%4 == 2 {
		h.likeDriveRoot()
	}
	return h
}

func (h *history) pick(choices ...string) string { return choices[h.random.IntN(len(choices))] }

func (h *history) some(choices ...any) []any {
	return slices.DeleteFunc(choices, func(any) bool { return h.random.IntN(2) == 0 })
}

func (h *history) workspaces() (existing []string) {
	for _, name := range []string{"app", "blog", "dsh", "renamed"} {
		if dir := h.root + "/code/" + name; h.at(dir) != nil {
			existing = append(existing, dir)
		}
	}
	return existing
}

func (h *history) mutate() {
	h.keys["allowedDirs"] = h.some("ROOT/shared", "ROOT/shared/a", "ROOT/shared/*/out", "ROOT/code/blog", "ROOT/secret/open",
		map[string]any{"path": "ROOT/shared/b", "workspaces": []string{"ROOT/code/app"}})
	for _, key := range h.some("noRead", "noWrite", "allowRead") {
		h.keys[key.(string)] = map[any][]any{
			"noRead":    h.some("ROOT/secret", ".env", "*.pem", "ROOT/shared/b"),
			"noWrite":   h.some("gen", "ROOT/shared/a/out"),
			"allowRead": h.some("ROOT/secret/open", "~/.ssh/known_hosts"),
		}[key]
	}
	h.declare(h.keys)

	// What moves here is directly below a folder that is never granted, so it inherits the same in both places.
	name := h.pick("code/app", "code/blog", "shared", "secret")
	from, to := h.root+"/"+name, h.root+"/"+h.pick("code/renamed", fmt.Sprint("attic/", h.created))
	switch choice := h.random.IntN(6); {
	case choice == 0 && h.at(from) != nil && h.at(to) == nil:
		h.check(os.Rename(from, to))
		h.move(from, to)
	case choice == 1:
		if gone := h.root + "/" + h.pick(name, "shared/a", "shared/b/out", "code/app/.env"); h.at(gone) != nil {
			h.check(os.RemoveAll(gone))
			h.remove(gone)
		}
		fallthrough
	case choice == 2:
		h.add(h.pick("code/app/.env", "code/blog/post", "shared/c/out/x", "shared/a/out/x", "shared/b/out/", "secret/new"))
	}
}

// After a kill or a failure at any step, and whatever has changed since, the next reconcile leaves
// exactly what is declared, and revoking everything leaves every descriptor as it was.
func TestAnyHistoryEndsInTheDeclaredGrants(t *testing.T) {
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(t, seed)
			for range 40 {
				h.mutate()
				workspace, mode := h.pick(h.workspaces()...), policy.Mode(h.pick("", "", "read-only"))
				action := h.random.IntN(8)
				h.interrupt(h.random.IntN(150), h.random.IntN(2) == 0, func() {
					switch {
					case action == 0:
						_, _ = h.reconciler().RevokeAll()
					case action < 4:
						_, _ = h.reconciler().Apply(h.policy(), workspace)
					default:
						_, _ = h.ensure(enforce.Request{Workspace: workspace, Mode: mode})
					}
				})
				if h.random.IntN(2) == 0 {
					h.apply(workspace)
					h.expectDeclared()
				}
			}
			h.revokeAll()
			h.expectOriginal()
		})
	}
}

func TestAKillOrFailureAtEveryStepIsHealed(t *testing.T) {
	for seed := range uint64(2) {
		h := newHistory(t, seed)
		workspaces := h.workspaces()
		h.declare(map[string]any{"allowedDirs": []string{"ROOT/shared"}, "noRead": []string{"ROOT/secret", ".env"}})
		h.apply(workspaces[0], workspaces[2])
		h.declare(map[string]any{"allowedDirs": []string{"ROOT/shared/*/out"}, "noRead": []string{"ROOT/shared/b/*.pem"}, "noWrite": []string{"gen"}})
		rewind, step := h.checkpoint(), 0
		for ; h.interrupt(step/2, step%2 == 0, func() { _, _ = h.reconciler().Apply(h.policy(), workspaces[1]) }); step++ {
			if step/2%2 == int(seed) { // else revoking must cope by itself; the two seeds take turns
				h.apply()
				h.expectDeclared()
			}
			h.revokeAll()
			h.expectOriginal()
			rewind()
		}
		if t.Logf("%d steps", step/2); step < 200 {
			t.Errorf("only %d steps were interrupted", step/2)
		}
	}
}
