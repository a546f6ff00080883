//go:build linux

package enforcelinux

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// terminal is the caller's controlling terminal. Its methods do nothing on nil.
type terminal struct {
	fd         int
	foreground bool // whether the caller had it when the command started
}

func openTerminal() *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	t := &terminal{fd: fd}
	t.foreground = t.owner() == unix.Getpgrp()
	return t
}

func (t *terminal) owner() int {
	group, _ := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return int(group)
}

// suspend stops the job, for a command that has stopped itself and cannot signal
// outside. It does so only if the job is paddock's own, not that of a program which started it.
func (t *terminal) suspend() {
	if t != nil && unix.Getpgrp() == unix.Getpid() {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
}

// reclaim takes the terminal back from a shell in the sandbox, which cannot name the group to return it to.
func (t *terminal) reclaim() {
	if t == nil || !t.foreground || !errors.Is(unix.Kill(-t.owner(), 0), unix.ESRCH) {
		return
	}
	// From the background, the call raises SIGTTOU unless that is blocked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer block(unix.SIGTTOU)()
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, unix.Getpgrp())
}

func (t *terminal) close() {
	if t != nil {
		unix.Close(t.fd)
	}
}
