//go:build linux

package enforcelinux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
)

// watcher says when a plan may be out of date. It uses inotify directly, to ask
// only for changes of names: an event for every write would slow a build down.
type watcher struct {
	file    *os.File
	fd      int
	keeper  int
	events  chan []byte
	folders map[int32]string  // by watch
	masks   map[string]uint32 // what each watched folder is watched for
	hot     map[string]bool   // protected paths and links, whose content matters too
	// blind is set if the kernel's limits leave some folder unwatched, so that the caller must poll.
	blind bool
}

const (
	nameEvents    = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_MOVE_SELF
	contentEvents = nameEvents | unix.IN_CLOSE_WRITE
)

func newWatcher() *watcher {
	w := &watcher{events: make(chan []byte, 1), folders: map[int32]string{}, masks: map[string]uint32{}}
	var err error
	if w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		w.blind = true
		return w
	}
	w.file, w.keeper = os.NewFile(uintptr(w.fd), "inotify"), keep(w.fd)
	go func() {
		defer close(w.events)
		buffer := make([]byte, 64<<10)
		for n, err := w.file.Read(buffer); err == nil; n, err = w.file.Read(buffer) {
			w.events <- bytes.Clone(buffer[:n])
		}
	}()
	return w
}

// close stops the watching.
func (w *watcher) close() {
	if w.file == nil {
		return
	}
	w.file.Close()
	unix.Close(w.keeper)
	for range w.events { //nolint:revive // lets the reader finish
	}
}

// keep returns a socket that holds a reference to fd, or -1.
//
// Whoever drops the last reference to an inotify instance waits 10 ms or more for
// the kernel to take it down, and the command's caller would wait with paddock. The
// socket holds a reference to itself too, so it is the kernel's collector that drops it.
func keep(fd int) int {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	_ = unix.Sendmsg(ends[0], []byte{0}, unix.UnixRights(fd, ends[1]), nil, 0) // else the exit is slower
	unix.Close(ends[0])
	return ends[1]
}

// watch adds the folders that a plan depends on, and reports whether any was new.
func (w *watcher) watch(plan *enforce.Plan) (added bool) {
	if w.file == nil {
		return false
	}
	add := func(dir string, mask uint32) {
		if w.masks[dir]&mask == mask {
			return
		}
		watch, err := unix.InotifyAddWatch(w.fd, dir, mask|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_MASK_ADD)
		if err == nil {
			w.folders[int32(watch)], w.masks[dir], added = dir, w.masks[dir]|mask, true
		}
		w.blind = w.blind || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.ENOMEM)
	}
	w.hot = map[string]bool{}
	for _, p := range plan.Protections {
		// Only the policy's content, and that of files which the command can make, can change the plan.
		if parent := filepath.Dir(p.Path); p.Name == plan.Policy.File || p.Git != 0 || plan.Level(parent) == policy.Writable {
			w.hot[p.Path] = true
			if add(parent, contentEvents); p.Exists && plan.Level(parent) == policy.Writable {
				add(p.Path, contentEvents)
			}
		}
		for _, link := range p.Links {
			w.hot[link.Path] = true
			add(filepath.Dir(link.Path), nameEvents)
		}
	}
	for _, link := range plan.Links {
		w.hot[link.Path] = true
		add(filepath.Dir(link.Path), nameEvents)
	}
	for _, dir := range plan.Folders {
		add(dir, nameEvents)
	}
	return added
}

// weigh reads events, as inotify(7) lays them out. It reports whether one concerns a
// rule's own path, and whether one is a new folder that a rule searches.
func (w *watcher) weigh(plan *enforce.Plan, events []byte) (urgent, deep bool) {
	for len(events) >= unix.SizeofInotifyEvent {
		watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		dir, name := w.folders[watch], string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		events = events[end:]
		switch {
		case mask&unix.IN_Q_OVERFLOW != 0:
			urgent = true
		case mask&(unix.IN_IGNORED|unix.IN_MOVE_SELF) != 0:
			w.forget(watch, mask&unix.IN_MOVE_SELF != 0)
		case w.hot[dir] || w.hot[filepath.Join(dir, name)]:
			urgent = true
		case mask&nameEvents != 0 && !urgent:
			byName, below := plan.Concerns(dir, name)
			urgent = byName
			deep = deep || below && mask&unix.IN_ISDIR != 0 && mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0
		}
	}
	return urgent, deep
}

// forget drops a watch. If its folder was moved, the paths of all below it have changed too, so each is watched anew.
func (w *watcher) forget(watch int32, moved bool) {
	if delete(w.masks, w.folders[watch]); moved {
		clear(w.masks)
	} else {
		delete(w.folders, watch)
	}
}
