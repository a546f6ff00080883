//go:build linux

package pid1

import (
	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The Landlock versions that paddock makes use of.
const (
	LandlockScopes  = 6 // keeps signals and abstract sockets inside the sandbox
	LandlockSockets = 9 // closes sockets that have a path, unless the sandbox made them
)

// LandlockABI returns the kernel's Landlock version, or 0.
func LandlockABI() int {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

const (
	fileWrites = landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	allWrites  = fileWrites | landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir |
		landlock.AccessFSMakeReg | landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo | landlock.AccessFSMakeSym
)

// restrict keeps this thread from the host's sockets and processes, as far as the kernel can.
//
// Writes are left to the mounts, which can be changed later, unless fixed lists
// them. That is for bwrap, whose sandbox gets what the host mounts later, writable.
func restrict(cmd Command, fixed []Mount) error {
	abi := LandlockABI()
	if abi < LandlockScopes {
		return nil
	}
	attr := landlock.RulesetAttr{Scoped: landlock.ScopeSignal}
	allowed := map[string]uint64{}
	if !cmd.AnySocket {
		attr.Scoped |= landlock.ScopeAbstractUnixSocket
	}
	if !cmd.AnySocket && abi >= LandlockSockets {
		attr.HandledAccessFS |= landlock.AccessFSResolveUnix
		for _, socket := range cmd.Sockets {
			allowed[socket] |= landlock.AccessFSResolveUnix
		}
	}
	for _, m := range fixed {
		attr.HandledAccessFS |= allWrites
		switch {
		case m.Type != Writable && m.Type != Dev && m.Type != Proc:
		case m.Dir:
			allowed[m.Path] |= allWrites
		default:
			allowed[m.Path] |= fileWrites
		}
	}
	if attr.HandledAccessFS != 0 { // any rule about files forbids moving them between folders, unless that is granted
		attr.HandledAccessFS |= landlock.AccessFSRefer
		allowed["/"] |= landlock.AccessFSRefer
	}
	ruleset, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	allow := func(fd int, access uint64) error {
		return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
	}
	for path, access := range allowed {
		fd, err := host.open(path)
		if err == nil {
			err = allow(fd, access)
			unix.Close(fd)
		}
		// A socket that is fenced, or has just gone, stays closed.
		if err != nil && setupFault(err) != Moved {
			return err
		}
	}
	for fd := 1; fd <= 2 && fixed != nil; fd++ {
		_ = allow(fd, fileWrites) // for /dev/stdout and /dev/stderr; a pipe takes no rule, and needs none
	}
	return landlock.LandlockRestrictSelf(ruleset, 0)
}
