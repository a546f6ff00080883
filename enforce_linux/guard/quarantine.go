//go:build linux

package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy/disk"
)

// quarantine moves path into the state folder, and tells the user how to get it back.
func (g *Guard) quarantine(path, why string) error {
	if g.moves[path]++; g.moves[path] > maxMoves {
		return fmt.Errorf("%w, %s", ErrPersistent, path)
	}
	var kept string
	err := inFolder(path, func(name string) (err error) {
		if kept, err = g.store(name); err == nil || disk.Absent(err) {
			return err
		}
		// With the state folder full, a name that nothing loads is still safe.
		suffix := time.Now().Format(".quarantined-150405.000000")
		kept = path + suffix
		return os.Rename(name, name+suffix)
	})
	if disk.Absent(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s %s, but cannot be moved away; look at it now: %w", path, why, err)
	}
	g.notify(fmt.Sprintf("%s %s, so it was moved to the quarantine. If you trust it, restore it from outside the sandbox: mv %s %s",
		path, why, enforce.Quote(kept), enforce.Quote(path)))
	return nil
}

func (g *Guard) store(name string) (string, error) {
	parent := filepath.Join(g.plan.Policy.Dirs.State, "quarantine")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, time.Now().Format("2006-01-02T150405-"))
	if err != nil {
		return "", err
	}
	kept := filepath.Join(dir, filepath.Base(name))
	if err = os.Rename(name, kept); errors.Is(err, unix.EXDEV) {
		if err = copyAcross(name, kept); err == nil {
			err = os.RemoveAll(name)
		}
	}
	if err != nil {
		os.Remove(dir)
	}
	return kept, err
}

// copyAcross copies a file or a link to another file system. It never follows a link, so it leaves folders to the caller's other way.
func copyAcross(from, to string) error {
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	source, err := os.OpenFile(from, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	stat, err := source.Stat()
	if err != nil || !stat.Mode().IsRegular() {
		return errors.Join(err, disk.ErrNotRegular)
	}
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, stat.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = copied.ReadFrom(source)
	return errors.Join(err, copied.Close())
}

// inFolder calls change with a name for path that is fixed to its folder, so that
// a running command cannot turn the change on another folder by planting a link.
func inFolder(path string, change func(name string) error) error {
	return withHandle(filepath.Dir(path), func(dir string) error {
		if unix.Access(dir, unix.W_OK|unix.X_OK) != nil {
			_ = addOwnerRights(dir) // else the change reports the cause
		}
		return change(dir + "/" + filepath.Base(path))
	})
}

// openUp gives the owner back the rights to a folder.
func openUp(dir string) error { return withHandle(dir, addOwnerRights) }

func addOwnerRights(dir string) error {
	stat, err := os.Stat(dir)
	if err != nil {
		return err
	}
	return os.Chmod(dir, stat.Mode()|0o700)
}

func withHandle(dir string, use func(dir string) error) error {
	handle, err := disk.OpenExact(dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer handle.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d", handle.Fd()))
}
