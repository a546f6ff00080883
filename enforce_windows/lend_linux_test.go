package enforcewindows

import (
	"errors"
	"slices"
	"testing"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

func TestAnOwnerWithOnlyModifyGetsGrantsAndFences(t *testing.T) {
	m := newMachine(t)
	m.likeDriveRoot()
	restored := m.snapshot()
	m.apply(app, usual())
	m.expect(app, usual())
	m.expect(app, zones{app + "/main.go": writable, shared + "/sub/file": writable, app + "/.git/hooks/pre-commit": readOnly, keys + "/id": fenced})
	writes := m.writes
	if m.apply(app, usual()); m.writes != writes {
		t.Errorf("%d more writes", m.writes-writes)
	}
	m.apply(app, nil)
	restored()
}

func TestAReadOnlyKeyIsFencedAndGetsNoOtherTrustee(t *testing.T) {
	m := newMachine(t)
	key := m.at(keys + "/id")
	key.d = descriptor.Descriptor{Protected: true, DACL: []descriptor.ACE{descriptor.NewACE(descriptor.Allow, 0, 0x120089, user)}}
	restored := m.snapshot()
	m.apply(app, zones{keys: fenced})
	m.expect(app, zones{keys + "/id": fenced})
	// OpenSSH refuses a key whose DACL names anyone else.
	if slices.ContainsFunc(key.d.DACL, func(ace descriptor.ACE) bool { return ace.SID() != user }) {
		t.Errorf("the key has %#v", key.d)
	}
	m.apply(app, nil)
	restored()
}

func TestARightToLabelThatTheUserAddedStays(t *testing.T) {
	m := newMachine(t)
	m.change(shared, func(d *descriptor.Descriptor) { d.DACL = withAllow(d.DACL, labelRight(user, true)) })
	m.likeDriveRoot()
	restored := m.snapshot()
	m.apply(app, zones{shared: writable})
	m.apply(app, nil)
	restored()
}

func TestAnOrphanWithoutALabelNeedsNoRightToLabel(t *testing.T) {
	m := newMachine(t)
	original := m.at(shared).d
	m.change(shared, func(d *descriptor.Descriptor) { d.DACL = withAllow(d.DACL, allowACE(workspaceSID(app))) })
	m.likeDriveRoot()
	orphans, err := m.editor().findOrphans(m.journal(), shared)
	if err = errors.Join(err, m.editor().removeOrphans(m.journal(), orphans)); err != nil || len(m.at(shared).d.DACL) != len(original.DACL) {
		t.Errorf("got %#v, %v", m.at(shared).d, err)
	}
}
