package enforcewindows

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"github.com/hectane/go-acl"
	"github.com/hectane/go-acl/api"
	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// nativeSID returns a copy that is aligned to 32 bits, as the kernel requires and a []byte does not promise.
func nativeSID(sid descriptor.SID) *windows.SID {
	start := unsafe.Pointer(&make([]uint32, len(sid)/4)[0])
	copy(unsafe.Slice((*byte)(start), len(sid)), sid)
	return (*windows.SID)(start)
}

func portableSID(sid *windows.SID) descriptor.SID {
	return descriptor.SID(unsafe.Slice((*byte)(unsafe.Pointer(sid)), sid.Len()))
}

func (win32) user() (descriptor.SID, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return "", os.NewSyscallError("GetTokenInformation", err)
	}
	return portableSID(user.User.Sid), nil
}

func tokenInfo[T any](token windows.Token, class uint32) (*T, error) {
	for size := uint32(256); ; {
		buffer := make([]byte, size)
		err := windows.GetTokenInformation(token, class, &buffer[0], uint32(len(buffer)), &size)
		if err == nil {
			return (*T)(unsafe.Pointer(&buffer[0])), nil
		}
		if !errors.Is(err, windows.ERROR_INSUFFICIENT_BUFFER) || int(size) <= len(buffer) {
			return nil, os.NewSyscallError("GetTokenInformation", err)
		}
	}
}

func setTokenInfo[T any](token windows.Token, class uint32, info *T, size uint32) error {
	return os.NewSyscallError("SetTokenInformation", windows.SetTokenInformation(token, class, (*byte)(unsafe.Pointer(info)), size))
}

// restrictedToken returns this process's token at Low integrity and without privileges, able to
// write only where an ACE also names one of restricting. The first of writers owns the pipes and
// other unnamed objects that the command makes.
func restrictedToken(writers []descriptor.SID) (token windows.Token, restricting []descriptor.SID, err error) {
	var own windows.Token
	err = windows.OpenProcessToken(windows.CurrentProcess(),
		windows.TOKEN_QUERY|windows.TOKEN_DUPLICATE|windows.TOKEN_ADJUST_DEFAULT|windows.TOKEN_ASSIGN_PRIMARY, &own)
	if err != nil {
		return 0, nil, os.NewSyscallError("OpenProcessToken", err)
	}
	defer own.Close()
	groups, err := own.GetTokenGroups()
	if err != nil {
		return 0, nil, os.NewSyscallError("GetTokenInformation", err)
	}
	// No program starts without the logon SID, for the desktop, and Everyone, for devices.
	logon := slices.IndexFunc(groups.AllGroups(), func(group windows.SIDAndAttributes) bool {
		return group.Attributes&windows.SE_GROUP_LOGON_ID == windows.SE_GROUP_LOGON_ID
	})
	if logon < 0 {
		return 0, nil, errors.New("this process has no logon SID; run paddock from a user's logon")
	}
	restricting = append([]descriptor.SID{portableSID(groups.AllGroups()[logon].Sid), descriptor.Everyone}, writers...)
	entries := make([]windows.SIDAndAttributes, len(restricting))
	for i, sid := range restricting {
		entries[i].Sid = nativeSID(sid)
	}

	const disableMaxPrivilege, luaToken, writeRestricted = 0x1, 0x4, 0x8
	ok, _, err := systemCall("advapi32.dll", "CreateRestrictedToken").Call(uintptr(own), disableMaxPrivilege|luaToken|writeRestricted,
		0, 0, 0, 0, uintptr(len(entries)), uintptr(unsafe.Pointer(&entries[0])), uintptr(unsafe.Pointer(&token)))
	if uint32(ok) == 0 {
		return 0, nil, os.NewSyscallError("CreateRestrictedToken", err)
	}
	low := windows.Tokenmandatorylabel{Label: windows.SIDAndAttributes{Sid: nativeSID(descriptor.Low), Attributes: windows.SE_GROUP_INTEGRITY}}
	err = errors.Join(extendDefaultDACL(token, writers[0]), setTokenInfo(token, windows.TokenIntegrityLevel, &low, low.Size()))
	if err != nil {
		token.Close()
		return 0, nil, err
	}
	return token, restricting, nil
}

// extendDefaultDACL lets the token's holder write to its own pipes. Both of the token's checks must
// pass: sid serves the restricted one, and the user the other, since an administrator's default
// DACL names only a group that this token has lost.
func extendDefaultDACL(token windows.Token, sid descriptor.SID) error {
	current, err := tokenInfo[windows.Handle](token, windows.TokenDefaultDacl)
	if err != nil {
		return err
	}
	user, err := win32{}.user()
	if err != nil {
		return err
	}
	const fileAllAccess = 0x1f01ff
	var extended windows.Handle
	err = api.SetEntriesInAcl([]api.ExplicitAccess{acl.GrantSid(fileAllAccess, nativeSID(sid)), acl.GrantSid(fileAllAccess, nativeSID(user))}, *current, &extended)
	runtime.KeepAlive(current) // the ACL lies in the same buffer
	if err != nil {
		return os.NewSyscallError("SetEntriesInAcl", err)
	}
	defer windows.LocalFree(extended) //nolint:errcheck // nothing to do about it
	return setTokenInfo(token, windows.TokenDefaultDacl, &extended, uint32(unsafe.Sizeof(extended)))
}

// readToken returns what Windows says the token's integrity level and restricting SIDs are.
func readToken(token windows.Token) (integrity descriptor.SID, restricting []descriptor.SID, err error) {
	label, err := tokenInfo[windows.Tokenmandatorylabel](token, windows.TokenIntegrityLevel)
	if err != nil {
		return "", nil, err
	}
	groups, err := tokenInfo[windows.Tokengroups](token, windows.TokenRestrictedSids)
	if err != nil {
		return "", nil, err
	}
	for _, group := range groups.AllGroups() {
		restricting = append(restricting, portableSID(group.Sid))
	}
	return portableSID(label.Label.Sid), restricting, nil
}
