package enforcewindows

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

const (
	app    = "/code/app"
	blog   = "/code/blog"
	shared = "/shared"
	keys   = "/home/.ssh"
)

// A machine is a modelled disk and the journal that was last saved.
type machine struct {
	*testing.T
	*ntfs
	saved    []byte
	notices  []string
	thorough bool
}

func newMachine(t *testing.T, more ...string) *machine {
	return &machine{T: t, ntfs: newNTFS(append(more,
		app+"/main.go", app+"/.env", app+"/.git/hooks/pre-commit", blog+"/post.md", shared+"/sub/file", keys+"/id", keys+"/known_hosts")...)}
}

func (m *machine) editor() editor {
	return editor{m.ntfs, func(text string) { m.notices = append(m.notices, text) }}
}

type zones map[string]level

// reconcile makes the zones a workspace's only ones, and returns what failed.
func (m *machine) reconcile(workspace string, wanted zones) []failure {
	m.Helper()
	var claims []claim
	for path, l := range wanted {
		claims = append(claims, zoneClaim(workspace, path, l, false))
	}
	p := pass{editor: m.editor(), journal: m.journal(), ours: map[string]bool{workspace: true}, thorough: m.thorough}
	p.save = func() (err error) {
		m.saved, err = p.journal.encode()
		return err
	}
	if err := errors.Join(p.run(claims), p.save()); err != nil {
		m.Fatal(err)
	}
	return p.failures
}

func (m *machine) journal() journal {
	j, err := parseJournal(m.saved)
	if err != nil {
		m.Fatal(err)
	}
	return j
}

func (m *machine) apply(workspace string, wanted zones) {
	m.Helper()
	if failures := m.reconcile(workspace, wanted); len(failures) > 0 {
		m.Fatalf("%s: %v", failures[0].path, failures[0].err)
	}
}

func (m *machine) expectFailure(failures []failure, path, cause string, closed bool) {
	m.Helper()
	if len(failures) == 0 || failures[0].path != path || !strings.Contains(failures[0].err.Error(), cause) || failures[0].closed != closed {
		m.Fatalf("got %+v, want a failure at %s about %s", failures, path, cause)
	}
}

func (m *machine) expect(workspace string, wanted zones) {
	m.Helper()
	for path, want := range wanted {
		if got := m.at(path).access(workspaceSID(workspace)); got != want {
			m.Errorf("%s is %s for %s, want %s", path, got, workspace, want)
		}
	}
}

// snapshot returns a check that every descriptor is as it is now, and the journal empty.
func (m *machine) snapshot() (restored func()) {
	original := map[*node]descriptor.Descriptor{}
	for _, n := range m.all() {
		original[n] = n.d
	}
	return func() {
		m.Helper()
		for _, n := range m.all() {
			if want, ok := original[n]; ok && !n.d.Equal(want) {
				m.Errorf("%s:\n got %#v\nwant %#v", n.path(), n.d, want)
			}
		}
		if len(m.saved) > 0 {
			m.Errorf("the journal still holds %s", m.saved)
		}
	}
}

// dshGrant does what DSH does for a workspace: it adds whichever of its three parts is missing.
func (m *machine) dshGrant(dir, workspace string) {
	m.change(dir, func(d *descriptor.Descriptor) {
		for _, ace := range []descriptor.ACE{allowACE(workspaceSID(workspace)), denyACE()} {
			if !slices.Contains(d.DACL, ace) {
				d.DACL = slices.Insert(d.DACL, 0, ace)
			}
		}
		d.Labels = []descriptor.ACE{writable.label(true)}
	})
}

func usual() zones {
	return zones{app: writable, shared: writable, app + "/.git/hooks": readOnly, app + "/.env": fenced, keys: fenced, keys + "/known_hosts": readOnly}
}

func TestZonesReachEverythingBelowThemAndAreTakenBack(t *testing.T) {
	m := newMachine(t)
	restored := m.snapshot()
	m.apply(app, usual())
	m.expect(app, usual())
	m.expect(app, zones{app + "/main.go": writable, shared + "/sub/file": writable, app + "/.git/hooks/pre-commit": readOnly, keys + "/id": fenced, blog: readOnly})
	m.expect(blog, zones{app: readOnly, shared: readOnly})
	if len(m.ended) > 0 {
		t.Errorf("granting ended the jobs of %s", m.ended)
	}
	m.apply(app, nil)
	restored()
}

func TestNothingToChangeWritesNothing(t *testing.T) {
	m := newMachine(t)
	m.apply(app, usual())
	writes, saved := m.writes, string(m.saved)
	m.create(keys + "/new")
	m.thorough = true
	if m.apply(app, usual()); m.writes != writes || string(m.saved) != saved {
		t.Errorf("%d more writes; the journal went from %s to %s", m.writes-writes, saved, m.saved)
	}
}

func TestTwoWorkspacesShareADirectory(t *testing.T) {
	m := newMachine(t)
	m.change(shared, func(d *descriptor.Descriptor) {
		d.Labels = []descriptor.ACE{descriptor.NewACE(descriptor.Label, inheritedByAll, 3, descriptor.Medium)}
	})
	restored := m.snapshot()
	m.apply(app, zones{shared: writable})
	m.apply(blog, zones{shared: writable})
	m.apply(app, nil)
	m.expect(app, zones{shared + "/sub/file": readOnly})
	m.expect(blog, zones{shared + "/sub/file": writable})
	if !slices.Contains(m.ended, workspaceSID(app)) || slices.Contains(m.ended, workspaceSID(blog)) {
		t.Errorf("ended the jobs of %s", m.ended)
	}
	m.apply(blog, nil)
	restored()
}

func TestWideningAGrantEndsNoJobAndNarrowingItDoes(t *testing.T) {
	m := newMachine(t)
	m.apply(app, zones{shared + "/sub": writable})
	if m.apply(app, zones{shared: writable}); len(m.ended) > 0 {
		t.Errorf("ended the jobs of %s", m.ended)
	}
	if m.apply(app, zones{shared + "/sub": writable}); len(m.ended) == 0 {
		t.Error("ended no job")
	}
	m.expect(app, zones{shared: readOnly, shared + "/sub/file": writable})
}

func TestDSHsGrantStaysWhetherItCameFirstOrLater(t *testing.T) {
	m := newMachine(t)
	m.dshGrant(app, app)
	restored := m.snapshot()
	if m.apply(app, zones{app: writable}); m.writes > 0 {
		t.Error("DSH's grant was written again")
	}
	m.apply(app, zones{"/code": writable})
	m.apply(app, nil)
	restored()

	m.apply(app, zones{blog: writable})
	m.dshGrant(blog, blog)
	m.apply(app, nil)
	m.expect(blog, zones{blog + "/post.md": writable})
	m.expect(app, zones{blog + "/post.md": readOnly})
	if !slices.Contains(m.at(blog).d.DACL, denyACE()) {
		t.Error("the deny that DSH relies on is gone")
	}
}

func TestAGrantThatDSHAddsWhilePaddockWaitsForTheLockIsDSHs(t *testing.T) {
	m := newMachine(t)
	m.before = func() error {
		if m.locked[fold(app)] {
			m.dshGrant(app, app)
		}
		return nil
	}
	m.apply(app, zones{app: writable})
	m.before = func() error { return nil }
	m.apply(app, nil)
	m.expect(app, zones{app + "/main.go": writable})
}

func TestAMovedGrantIsRevokedWhereItWentAndItsReplacementGranted(t *testing.T) {
	m := newMachine(t)
	restored := m.snapshot()
	m.apply(app, zones{shared: writable})
	m.move(shared, "/home/archive")
	m.create(shared + "/new")
	m.apply(app, zones{shared: writable})
	m.expect(app, zones{"/home/archive/sub/file": readOnly, shared + "/new": writable})
	m.remove(shared)
	m.apply(app, nil)
	restored()
}

func TestARevocationOnAnAbsentDriveWaitsForIt(t *testing.T) {
	m := newMachine(t)
	restored := m.snapshot()
	m.apply(app, zones{shared: writable})
	m.away = map[fileID]bool{m.at(shared).id: true}
	m.expectFailure(m.reconcile(app, nil), shared, "not connected", true)
	m.away = nil
	m.apply(app, nil)
	restored()
}

func TestAFailedRevocationEndsTheJobsAndKeepsTheProtectionsInside(t *testing.T) {
	m := newMachine(t)
	restored := m.snapshot()
	m.apply(app, usual())
	m.at(app).modifyOnly = true
	m.expectFailure(m.reconcile(app, nil), app, "icacls", false)
	m.expect(app, zones{app + "/.git/hooks": readOnly, app + "/.env": fenced, shared: readOnly, keys: readOnly})
	if len(m.ended) == 0 {
		t.Error("ended no job")
	}
	m.at(app).modifyOnly = false
	m.apply(app, nil)
	restored()
}

func TestProtectedFilesAreNeverWritableOnTheWay(t *testing.T) {
	m := newMachine(t)
	m.before = func() error {
		if m.at(app+"/.git/hooks/pre-commit").access(workspaceSID(app)) == writable || m.at(app+"/.env").access(workspaceSID(app)) == writable {
			t.Fatal("a running sandbox could write a protected file")
		}
		return nil
	}
	m.apply(app, usual())
	m.apply(app, nil)
	m.at(app + "/.env").modifyOnly = true
	m.expectFailure(m.reconcile(app, usual()), app+"/.env", "icacls", false)
	m.expect(app, zones{app: readOnly})
}

func TestWhatCannotBeEnforcedIsRefusedByNameAndLeftAlone(t *testing.T) {
	for cause, spoil := range map[string]func(*machine){
		"NULL DACL":     func(m *machine) { m.at(shared).d = descriptor.Descriptor{NullDACL: true} },
		"keeps no ACLs": func(m *machine) { m.volume = errNoACLs },
		"network share": func(m *machine) { m.volume = errRemote },
		"icacls":        func(m *machine) { m.at(shared).modifyOnly = true },
		"a link":        func(m *machine) { m.at(shared).link, m.at(shared).children = true, nil },
		"64 KiB": func(m *machine) {
			m.at(shared).d.DACL = slices.Repeat([]descriptor.ACE{fullControlFor(descriptor.Everyone)}, 3276)
		},
		"above Medium": func(m *machine) {
			m.at(shared).d.Labels = []descriptor.ACE{descriptor.NewACE(descriptor.Label, 0, 1, descriptor.NewSID(16, 0x3000))}
		},
	} {
		m := newMachine(t)
		spoil(m)
		restored := m.snapshot()
		m.expectFailure(m.reconcile(app, zones{shared: writable}), shared, cause, false)
		m.apply(app, nil)
		restored()
	}
}

func TestALongPropagationShowsProgress(t *testing.T) {
	defer func(usual time.Duration) { progressAfter = usual }(progressAfter)
	progressAfter = time.Millisecond
	shown := make(chan string, 1)
	m := newMachine(t)
	e := editor{m.ntfs, func(text string) {
		select {
		case shown <- text:
		default:
		}
	}}
	var first string
	m.before = func() error {
		if m.writes > 0 && first == "" {
			first = <-shown
		}
		return nil
	}
	g := goal{level: fenced, dir: true}
	_, err := e.rewrite(shared, objectInfo{id: m.at(shared).id, dir: true}, always(func(d descriptor.Descriptor) descriptor.Descriptor { return undo{}.edit(d, g) }))
	if err != nil || !strings.Contains(first, shared) {
		t.Errorf("got %q, %v", first, err)
	}
}

func TestAnExplicitAllowOutranksAnInheritedDeny(t *testing.T) {
	m := newMachine(t)
	m.change(app+"/.git", func(d *descriptor.Descriptor) { d.DACL = slices.Insert(d.DACL, 0, fullControlFor(user)) })
	m.apply(app, zones{app: writable})
	for path, want := range map[string]bool{app: false, app + "/.git": true, blog: true} {
		if got := letsChildrenBeDeleted(m.at(path).d); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

func TestATokenThatDiffersFromTheRequestIsRefused(t *testing.T) {
	asked := []descriptor.SID{descriptor.Everyone, workspaceSID(app)}
	if err := checkToken(descriptor.Low, []descriptor.SID{asked[1], asked[0]}, asked); err != nil {
		t.Error(err)
	}
	for _, err := range []error{
		checkToken(descriptor.Medium, asked, asked), checkToken(descriptor.Low, nil, asked),
		checkToken(descriptor.Low, append(asked, user), asked),
	} {
		if err == nil {
			t.Error("a wrong token was accepted")
		}
	}
}
