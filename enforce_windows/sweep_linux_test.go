package enforcewindows

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

func TestWhatPropagationSkippedIsRevokedToo(t *testing.T) {
	m := newMachine(t)
	restored := m.snapshot()
	m.apply(app, zones{shared: writable})
	m.at(shared + "/sub").busy = true
	m.apply(app, nil)
	restored()
}

func TestACopyOfAGrantKeepsTheRevocationPendingUntilItIsRemoved(t *testing.T) {
	m := newMachine(t)
	m.apply(app, zones{shared: writable})
	m.change(shared+"/sub", func(d *descriptor.Descriptor) { // "Disable inheritance", keeping copies
		for i, ace := range d.DACL {
			d.DACL[i], d.Protected = ace.WithFlags(ace.Flags()&^descriptor.Inherited), true
		}
	})
	m.expectFailure(m.reconcile(app, nil), shared, "revoke --orphans", false)
	orphans, err := m.editor().findOrphans(m.journal(), shared)
	if err = errors.Join(err, m.editor().removeOrphans(m.journal(), orphans)); err != nil {
		t.Fatal(err)
	}
	m.apply(app, nil)
	if slices.ContainsFunc(m.all(), func(n *node) bool { return slices.ContainsFunc(n.d.DACL, isGrant) }) {
		t.Error("a grant is left")
	}
}

func TestAFenceCoversWhatInheritanceMisses(t *testing.T) {
	m := newMachine(t, keys+"/low/key", keys+"/busy/key", "/home/downloaded")
	m.dshGrant(keys+"/low", keys+"/low")
	m.at(keys + "/busy").busy = true
	m.at(keys + "/id").linked = true
	m.apply(app, zones{keys: fenced})
	m.move("/home/downloaded", keys+"/moved")
	m.apply(app, zones{keys: fenced})
	m.expect(app, zones{keys + "/low/key": fenced, keys + "/busy/key": fenced, keys + "/moved": fenced})
	if explicitLevel(m.at(keys+"/id").d) != fenced {
		t.Error("a file with another name has no label of its own")
	}
	m.apply(app, nil)
	m.expect(keys+"/low", zones{keys + "/low/key": writable, keys + "/busy/key": readOnly, keys + "/moved": readOnly, keys + "/id": readOnly})
}

func TestWhatIsMovedIntoALargeFenceIsFenced(t *testing.T) {
	w := newWorld(t, "app/", "downloads/a", "downloads/b", "downloads/c")
	for i := range quickLook + 1 {
		w.add(fmt.Sprint("papers/old/", i), fmt.Sprint("home/.ssh/", i), fmt.Sprint("home/.ssh/old/", i))
	}
	w.declare(map[string]any{"noRead": []string{"ROOT/papers"}})
	w.apply(w.root + "/app")
	for from, to := range map[string]string{"a": "papers/old/z", "b": "home/.ssh/z", "c": "home/.ssh/old/z"} {
		w.move(w.root+"/downloads/"+from, w.root+"/"+to)
	}
	_, err := w.ensure(enforce.Request{Workspace: w.root + "/app"})
	w.check(err)
	for path, want := range map[string]level{"papers/old/z": fenced, "home/.ssh/z": fenced, "home/.ssh/old/z": readOnly} {
		if got := w.at(w.root + "/" + path).access(); got != want {
			t.Errorf("%s is %s before a command, want %s", path, got, want)
		}
	}
	w.apply()
	w.expectDeclared()
}

func TestAKeyThatCannotBeLabelledFailsItsFence(t *testing.T) {
	m := newMachine(t)
	m.at(keys + "/id").modifyOnly = true
	for range 2 {
		m.expectFailure(m.reconcile(app, zones{keys: fenced}), keys+"/id", "icacls", false)
	}
}

func TestAFileThatIsReplacedOnSaveIsFencedAgain(t *testing.T) {
	m := newMachine(t)
	m.apply(app, usual())
	m.remove(app + "/.env")
	m.create(app + "/.env")
	m.apply(app, usual())
	m.expect(app, zones{app + "/.env": fenced})
}

func TestOneWorkspacesGrantOpensNoHoleInAnothersFence(t *testing.T) {
	m := newMachine(t)
	m.apply(blog, zones{shared + "/sub": writable})
	m.apply(app, zones{shared: fenced})
	m.expect(app, zones{shared + "/sub/file": fenced})
	if m.apply(blog, zones{shared + "/sub": writable}); len(m.notices) != 1 || !strings.Contains(m.notices[0], "stays fenced") {
		t.Errorf("got the notices %q", m.notices)
	}
	m.apply(app, nil)
	m.expect(blog, zones{shared + "/sub/file": writable})
}

func TestOrphansAreListedAndRemovedAndKnownGrantsAreNot(t *testing.T) {
	m := newMachine(t, "/old/deep/file")
	m.apply(app, zones{shared: writable})
	m.dshGrant("/old", "/gone")
	m.dshGrant("/old", "/old")
	m.dshGrant(shared, "/gone")
	m.move("/old/deep", blog+"/deep")
	gone, old := workspaceSID("/gone"), workspaceSID("/old")

	got, err := m.editor().findOrphans(m.journal(), "/")
	want := []Orphan{
		{Path: blog + "/deep", SID: old, Moved: true}, {Path: blog + "/deep", SID: gone, Moved: true},
		{Path: "/old", SID: old, Own: true}, {Path: "/old", SID: gone}, {Path: shared, SID: gone},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v\nwant %v", got, err, want)
	}
	writes := m.writes
	if err := m.editor().removeOrphans(m.journal(), got); err != nil || m.writes != writes+3 {
		t.Fatalf("%v, after %d writes", err, m.writes-writes)
	}
	m.expect(app, zones{shared + "/sub/file": writable})
	m.apply(app, nil)
	for _, n := range m.all() {
		if len(n.d.DACL) != 2 || len(n.d.Labels) > 0 {
			t.Errorf("%s is left with %#v", n.path(), n.d)
		}
	}
}
