package enforcewindows

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

func idOf(path string) fileID {
	o := must(win32{}.open(path, noPart))
	defer o.close()
	return o.stat().id
}

// Wine keeps no ACEs on files, but does on registry keys, which take the same calls.
func TestADACLGoesThroughTheSystemAndBackUnchanged(t *testing.T) {
	name := `Software\` + filepath.Base(tree(t))
	key, _, err := registry.CreateKey(registry.CURRENT_USER, name, registry.ALL_ACCESS)
	if err != nil {
		t.Fatal(err)
	}
	defer registry.DeleteKey(registry.CURRENT_USER, name) //nolint:errcheck // clean-up
	defer key.Close()
	o := secured{windows.Handle(key), windows.SE_REGISTRY_KEY}
	roundTrip := func(want descriptor.Descriptor) descriptor.Descriptor {
		t.Helper()
		err := o.write(want, daclPart)
		got := must(o.read())
		if err != nil || !slices.Equal(got.DACL, want.DACL) {
			t.Fatalf("%v:\n got %x\nwant %x", err, got.DACL, want.DACL)
		}
		return got
	}
	original := roundTrip(descriptor.Descriptor{Protected: true, DACL: []descriptor.ACE{
		descriptor.NewACE(descriptor.Allow, 0, registry.ALL_ACCESS, descriptor.Everyone),
		descriptor.NewACE(descriptor.Deny, 0, registry.SET_VALUE, descriptor.NewSID(5, 32, 546)), // out of the usual order
	}})
	original.Protected = true

	g := goal{writers: []descriptor.SID{workspaceSID(`C:\work\repo`)}, dir: true}
	u := must(undo{}.intend(original, g))
	granted := roundTrip(u.edit(original, g))
	if text := must(windows.GetSecurityInfo(o.handle, o.kind, windows.DACL_SECURITY_INFORMATION)).String(); !strings.Contains(text, "(A;OICI;0x110156;;;S-1-4-134294048-709749585)") {
		t.Errorf("the system reads the grant as %s", text)
	}
	granted.Protected = true
	if revoked := roundTrip(u.edit(granted, goal{})); !slices.Equal(revoked.DACL, original.DACL) {
		t.Errorf("got %x, want %x", revoked.DACL, original.DACL)
	}
}

func TestAMovedDirectoryIsFoundByItsID(t *testing.T) {
	root := tree(t, `old\file`, `elsewhere\`)
	old, moved := filepath.Join(root, "old"), filepath.Join(root, "elsewhere", "New 名")
	id := idOf(old)
	if err := os.Rename(old, moved); err != nil {
		t.Fatal(err)
	}
	if got, err := (win32{}).find(id, old); got != moved {
		t.Errorf("got %s, %v", got, err)
	}
	if err := errors.Join(os.Remove(filepath.Join(moved, "file")), os.Remove(moved)); err != nil {
		t.Fatal(err)
	}
	if got, err := (win32{}).find(id, old); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after its deletion: got %s, %v", got, err)
	}
	if got, err := (win32{}).find("0123456789abcdef"+id[volumeDigits:], old); !errors.Is(err, errOffline) {
		t.Errorf("on an absent volume: got %s, %v", got, err)
	}
}

func TestALongPathOpens(t *testing.T) {
	name := strings.Repeat(strings.Repeat("d", 100)+`\`, 4)
	dir := filepath.Join(tree(t, name+"file"), name)
	o := must(win32{}.open(dir, daclPart|labelPart))
	defer o.close()
	if got := must(win32{}.list(dir)); !slices.Equal(got, []string{"file"}) {
		t.Errorf("got %v", got)
	}
	// Wine 8 cannot name a file whose path is this long.
	if got, err := o.realPath(); got != dir && !underWine() {
		t.Errorf("got %s, %v", got, err)
	}
}

// tryLockLikeDSH makes DSH's calls, but does not wait.
func tryLockLikeDSH(dir string) error {
	handle, err := windows.CreateFile(windows.StringToUTF16Ptr(filepath.Join(os.TempDir(), lockName(dir))), windows.GENERIC_READ|windows.GENERIC_WRITE,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE, nil, windows.OPEN_ALWAYS, 0, 0)
	if err != nil {
		panic(err)
	}
	return windows.LockFileEx(handle, windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &windows.Overlapped{})
}

func TestTheLockKeepsDSHOut(t *testing.T) {
	dir := tree(t)
	t.Setenv("TMP", dir)
	dsh := func() string {
		out, _ := exec.Command(self(), "helper", "trylock", strings.ToUpper(dir)).CombinedOutput()
		return string(out)
	}
	unlock := must(win32{}.lock(dir))
	if out := dsh(); !strings.HasPrefix(out, "refused") {
		t.Errorf("while locked: %q", out)
	}
	if os.Remove(filepath.Join(dir, lockName(dir))) == nil {
		t.Error("the lock file could be deleted under its holder")
	}
	unlock()
	if out := dsh(); out != "" {
		t.Errorf("once unlocked: %q", out)
	}
}

func TestAPinnedDirectoryStaysInPlaceAndInUse(t *testing.T) {
	root := tree(t, `.git\index.lock`)
	git := filepath.Join(root, ".git")
	pinned := must(pin(git))
	if os.Rename(git, git+"2") == nil {
		t.Fatal("a pinned directory was renamed")
	}
	if err := os.Rename(filepath.Join(git, "index.lock"), filepath.Join(git, "index")); err != nil {
		t.Error(err)
	}
	pinned.close()
	if err := os.Rename(git, git+"2"); err != nil {
		t.Error(err)
	}
}
