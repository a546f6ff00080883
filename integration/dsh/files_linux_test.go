package dsh_test

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func grep(path string) step { return call("grep", "pattern", "word", "path", path) }
func glob(path string) step { return call("glob", "pattern", "*", "path", path) }

func TestALinkSwappedInAfterTheVerdictRedirectsNothing(t *testing.T) {
	h := wired(t)
	plugin, err := os.ReadFile("testdata/swap.js")
	h.Must(err)
	h.Write(
		"swap.mjs", string(plugin), "ws/keys/id", "harmless", "ws/key", "harmless", "ws/out/", "", "ws/decoy/", "", "home/.ssh/id_"+secret, "",
		"ws/edited", "word one\n", "ws/written", "word two\r\n", "home/.dsh/profiles/headless/cordis.patch.yml", `
- insert:
    - id: swap
      name: $ROOT/swap.mjs
      config:
        links: {$ROOT/ws/keys: $ROOT/home/.ssh, $ROOT/ws/key: $ROOT/home/.ssh/id, $ROOT/ws/out: $ROOT/outside}
        late: {$ROOT/ws/edited: $ROOT/home/.ssh/id, $ROOT/ws/written: $ROOT/home/.ssh/id}
        decoys: {$ROOT/ws/decoy: $ROOT/home/.ssh}
        replaced: $ROOT/replaced
`)
	h.headless(
		read("keys/id").says("Error").makes("ws/keys.swapped"),
		read("key").says("Error").makes("ws/key.swapped"),
		write("out/a").says("Error").makes("ws/out.swapped").spares("outside/a"),
		grep("keys").says("become a link"),
		grep("key").says("become a link"),
		glob("keys").says("become a link"),
		grep("decoy").says("No matches"),
		glob("decoy").says("No files"),
		call("str_replace_editor", "command", "view", "path", "$ROOT/ws/keys").says("Error"),
		read("edited"),
		call("edit", "file_path", "edited", "old_string", "word", "new_string", "new").makes("ws/edited.moved"),
		read("written"),
		write("written").makes("ws/written.moved"),
	).verify()
	if edited, replaced := h.Read("ws/edited"), h.Read("replaced"); edited != "new one\n" || replaced != "word one\nword two\n" {
		t.Errorf("the edit gave %q, and the replaced texts were %q", edited, replaced)
	}
}

func TestAWriteMakesNoFolderThatACommandCouldSwap(t *testing.T) {
	h := wired(t)
	h.Write("ws/dir/", "")
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	h.Must(err)
	defer unix.Close(watch)
	_, err = unix.InotifyAddWatch(watch, h.Path("ws/dir"), unix.IN_CREATE)
	h.Must(err)
	h.headless(
		write("dir/a"),
		call("edit", "file_path", "dir/a", "old_string", "new", "new_string", "edited"),
		bash("cat dir/a; ls -A dir").says("edited\na\n").omits(".tmp"),
	).verify()
	events := make([]byte, 4096)
	n, err := unix.Read(watch, events)
	h.Must(err)
	for rest := events[:n]; len(rest) > 0; rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):] {
		if mask := binary.NativeEndian.Uint32(rest[4:]); mask&unix.IN_ISDIR != 0 {
			t.Errorf("a folder was made beside the file: %q", events[:n])
		}
	}
}

func TestSearchesRunConfinedAndStillFindWhatTheyMay(t *testing.T) {
	h := wired(t)
	// DSH saves long results in the host's /tmp, which commands do not see.
	temp, err := os.MkdirTemp("/tmp", "paddock-search-")
	h.Must(err)
	t.Cleanup(func() { _ = os.RemoveAll(temp) })
	h.Must(os.WriteFile(filepath.Join(temp, "saved"), []byte("word saved\n"), 0o600))
	h.Write("ws/licences/terms", "word licensed\n")
	const roots = basePolicy + "deniedRoots: [$ROOT/ws/licences]\n"
	h.headless(
		grep(temp).says("word saved"),
		grep("absent").says("no such file"),
		call("grep", "pattern", "(").says("regex parse error"),
		call("grep", "pattern", "nowhere").says("No matches"),
		call("glob", "pattern", "*.nothing").says("No files"),
		grep(".").says("public").omits("licensed").after(func() { h.Policy(roots) }),
		grep(".").says("licensed").after(func() { h.Policy(roots + "fenceContentSearch: false") }),
		glob(".").says("open.txt").omits("terms"),
		glob("$ROOT/home/.dsh/sessions").says("session").omits("fenced").after(func() { h.Policy(roots + "allowRead: [~/.dsh/sessions]") }),
		unseen("cat licences/terms").says("Permission denied"),
	).verify()
}

func TestImagesMeetTheFence(t *testing.T) {
	h := wired(t)
	var picture bytes.Buffer
	h.Must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	h.Write(
		"ws/open.png", picture.String(), "ws/vault/hidden.png", picture.String(),
		"home/.dsh/settings.yaml", "llm-deepseek: {models: [{id: deepseek-v4-flash, inputModalities: [text, image]}]}",
	)
	h.Must(os.Symlink("vault/hidden.png", h.Path("ws/link.png")))
	h.headless(
		call("read_image", "file_path", "vault/hidden.png").says("fenced"),
		call("read_image", "file_path", "link.png").says("fenced"),
		call("read_image", "file_path", "open.png").says("3x2"),
	).verify()
}
