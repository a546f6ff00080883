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

// restrictSockets keeps this thread from the host's sockets and processes, as far
// as the kernel can. Files are left to the mounts, which can be changed later.
func restrictSockets(cmd Command) error {
	abi := LandlockABI()
	if abi < LandlockScopes {
		return nil
	}
	attr := landlock.RulesetAttr{Scoped: landlock.ScopeSignal}
	if !cmd.AnySocket {
		attr.Scoped |= landlock.ScopeAbstractUnixSocket
	}
	if !cmd.AnySocket && abi >= LandlockSockets {
		attr.HandledAccessFS = landlock.AccessFSResolveUnix | landlock.AccessFSRefer
	}
	ruleset, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	allow := func(path string, access uint64) error {
		fd, err := host.open(path)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
	}
	if attr.HandledAccessFS != 0 {
		// Any rule about files forbids moving them between folders, unless that is granted.
		if err := allow("/", landlock.AccessFSRefer); err != nil {
			return err
		}
		for _, socket := range cmd.Sockets {
			// A socket that is fenced, or has just gone, stays closed.
			if err := allow(socket, landlock.AccessFSResolveUnix); err != nil && setupFault(err) != Moved {
				return err
			}
		}
	}
	return landlock.LandlockRestrictSelf(ruleset, 0)
}
