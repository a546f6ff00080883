//go:build linux

package pid1

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// callTable has the numbers of the filtered calls in one calling convention. A
// 64-bit process can also use the 32-bit one, so the filter must know both.
type callTable struct {
	arch                  uint32
	ioctl, clone, unshare uint32
	keys                  [3]uint32 // add_key, request_key and keyctl
}

func callTables() []callTable {
	switch runtime.GOARCH {
	case "amd64":
		return []callTable{
			{unix.AUDIT_ARCH_X86_64, 16, 56, 272, [3]uint32{248, 249, 250}},
			{unix.AUDIT_ARCH_I386, 54, 120, 310, [3]uint32{286, 287, 288}},
		}
	case "arm64":
		return []callTable{
			{unix.AUDIT_ARCH_AARCH64, 29, 220, 97, [3]uint32{217, 218, 219}},
			{unix.AUDIT_ARCH_ARM, 54, 120, 337, [3]uint32{309, 310, 311}},
		}
	}
	return nil
}

// Offsets in struct seccomp_data. Those of the arguments are of their low halves, on these little-endian machines.
const (
	callNumber = 0
	callArch   = 4
	firstArg   = 16
	secondArg  = 24
)

const x32Calls = 0x40000000 // marks the calls of x86's third convention

type program = []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func verdict(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func refuse(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs the parts, which end in a verdict, if the loaded value passes the test.
func when(test uint16, value uint32, parts ...program) program {
	p := program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value}}
	for _, part := range parts {
		p = append(p, part...)
	}
	p[0].Jf = uint8(len(p) - 1)
	return p
}

// filter refuses what would undo the sandbox: a new user namespace, which can
// unmount masks; typing into the caller's terminal; and the session's keyrings.
func filter() program {
	allow, denied := verdict(unix.SECCOMP_RET_ALLOW), refuse(unix.EPERM)
	p := load(callArch)
	for _, t := range callTables() {
		newUser := []program{load(firstArg), when(unix.BPF_JSET, unix.CLONE_NEWUSER, denied), allow}
		p = append(p, when(unix.BPF_JEQ, t.arch,
			load(callNumber),
			when(unix.BPF_JEQ, t.ioctl, load(secondArg), when(unix.BPF_JEQ, unix.TIOCSTI, denied), when(unix.BPF_JEQ, unix.TIOCLINUX, denied), allow),
			when(unix.BPF_JEQ, t.clone, newUser...),
			when(unix.BPF_JEQ, t.unshare, newUser...),
			// A filter cannot read clone3's flags. Told that it is missing, libc uses clone.
			when(unix.BPF_JEQ, unix.SYS_CLONE3, refuse(unix.ENOSYS)),
			when(unix.BPF_JEQ, t.keys[0], refuse(unix.ENOSYS)),
			when(unix.BPF_JEQ, t.keys[1], refuse(unix.ENOSYS)),
			when(unix.BPF_JEQ, t.keys[2], refuse(unix.ENOSYS)),
			when(unix.BPF_JGE, x32Calls, refuse(unix.ENOSYS)),
			allow,
		)...)
	}
	return append(p, verdict(unix.SECCOMP_RET_KILL_PROCESS)...)
}

// installFilter applies the filter to this thread.
func installFilter() error {
	if callTables() == nil {
		return fmt.Errorf("paddock has no filter for %s", runtime.GOARCH)
	}
	p := filter()
	prog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	// Without the flag, older kernels slow the command down with a Spectre defence that it would not have outside.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&prog))); errno != 0 {
		return errno
	}
	return nil
}
