package enforcewindows

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/hectane/go-acl"
	"github.com/hectane/go-acl/api"
	"golang.org/x/sys/windows"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

func nativeSID(sid descriptor.SID) *windows.SID {
	return (*windows.SID)(unsafe.Pointer(&[]byte(sid)[0]))
}

func portableSID(sid *windows.SID) descriptor.SID {
	return descriptor.SID(unsafe.Slice((*byte)(unsafe.Pointer(sid)), sid.Len()))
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

// extendDefaultDACL gives sid the objects that the token's holder makes, which could not write to its own pipes otherwise.
func extendDefaultDACL(token windows.Token, sid descriptor.SID) error {
	current, err := tokenInfo[windows.Handle](token, windows.TokenDefaultDacl)
	if err != nil {
		return err
	}
	const fileAllAccess = 0x1f01ff
	var extended windows.Handle
	err = api.SetEntriesInAcl([]api.ExplicitAccess{acl.GrantSid(fileAllAccess, nativeSID(sid))}, *current, &extended)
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

// A job holds a command and all that it starts. Windows ends them when paddock closes it or dies.
type job struct {
	handle windows.Handle
	// markers are empty files named SID_ID that tell other paddock processes of the job.
	// Windows deletes them when they are closed.
	markers []windows.Handle
}

const (
	jobPrefix = `Global\paddock-`
	// revokedStatus is the exit code of a job that lost a grant. Its bit 29 says it is none of Windows' own.
	revokedStatus = 0xE0AD_D0C4
)

func (w win32) newJob(writers []descriptor.SID) (*job, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, os.NewSyscallError("GetTokenInformation", err)
	}
	// The label keeps the command from opening its own job, whose handle would let it outlive paddock.
	sd, err := windows.SecurityDescriptorFromString("D:(A;;GA;;;" + user.User.Sid.String() + ")S:(ML;;0x7;;;ME)")
	if err != nil {
		return nil, os.NewSyscallError("ConvertStringSecurityDescriptorToSecurityDescriptor", err)
	}
	id := rand.Text()
	attributes := windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: sd}
	j := &job{}
	if j.handle, err = windows.CreateJobObject(&attributes, windows.StringToUTF16Ptr(jobPrefix+id)); err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	ok, _, err := systemCall("kernel32.dll", "SetInformationJobObject").Call(
		uintptr(j.handle), windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits))
	if uint32(ok) == 0 {
		j.close()
		return nil, os.NewSyscallError("SetInformationJobObject", err)
	}
	if err := os.MkdirAll(w.jobDir, 0o700); err != nil {
		j.close()
		return nil, err
	}
	for _, sid := range writers {
		path := filepath.Join(w.jobDir, sid.String()+"_"+id)
		marker, err := createFile(path, windows.DELETE, shareAll, windows.CREATE_NEW, windows.FILE_FLAG_DELETE_ON_CLOSE)
		if err != nil {
			j.close()
			return nil, &fs.PathError{Op: "create", Path: path, Err: err}
		}
		j.markers = append(j.markers, marker)
	}
	return j, nil
}

func (j *job) close() {
	for _, handle := range append([]windows.Handle{j.handle}, j.markers...) {
		_ = windows.CloseHandle(handle)
	}
}

// start makes the process inside the job, so that there is no moment at which it could escape it.
// It shares this console, as under a restricted token it cannot open one, and inherits only stdio.
func (j *job) start(token windows.Token, executable, line, dir string, env []string, stdio [3]*os.File) (windows.Handle, error) {
	var std [3]windows.Handle
	var inherited []windows.Handle
	for i, f := range stdio {
		if f == nil || f.Fd() == 0 || windows.Handle(f.Fd()) == windows.InvalidHandle {
			continue
		}
		self := windows.CurrentProcess()
		if err := windows.DuplicateHandle(self, windows.Handle(f.Fd()), self, &std[i], 0, true, windows.DUPLICATE_SAME_ACCESS); err != nil {
			return 0, os.NewSyscallError("DuplicateHandle", err)
		}
		defer windows.CloseHandle(std[i]) //nolint:errcheck // a copy
		inherited = append(inherited, std[i])
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return 0, err
	}
	defer attributes.Delete()
	const jobList = 0x0002000D // PROC_THREAD_ATTRIBUTE_JOB_LIST
	err = attributes.Update(jobList, unsafe.Pointer(&j.handle), unsafe.Sizeof(j.handle))
	if err == nil && len(inherited) > 0 {
		err = attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&inherited[0]), uintptr(len(inherited))*unsafe.Sizeof(inherited[0]))
	}
	if err != nil {
		return 0, os.NewSyscallError("UpdateProcThreadAttribute", err)
	}
	startup := windows.StartupInfoEx{
		StartupInfo:             windows.StartupInfo{Flags: windows.STARTF_USESTDHANDLES, StdInput: std[0], StdOutput: std[1], StdErr: std[2]},
		ProcThreadAttributeList: attributes.List(),
	}
	startup.Cb = uint32(unsafe.Sizeof(startup))

	executable16, executableErr := windows.UTF16PtrFromString(executable)
	line16, lineErr := windows.UTF16PtrFromString(line)
	dir16, dirErr := windows.UTF16PtrFromString(dir)
	block, envErr := environmentBlock(env)
	if err := errors.Join(executableErr, lineErr, dirErr, envErr); err != nil {
		return 0, err
	}
	var started windows.ProcessInformation
	err = windows.CreateProcessAsUser(token, executable16, line16, nil, nil, len(inherited) > 0,
		windows.CREATE_UNICODE_ENVIRONMENT|windows.EXTENDED_STARTUPINFO_PRESENT, &block[0], dir16, &startup.StartupInfo, &started)
	if err != nil {
		return 0, &fs.PathError{Op: "start", Path: executable, Err: err}
	}
	_ = windows.CloseHandle(started.Thread)
	return started.Process, nil
}

// environmentBlock returns the variables sorted by name, as Windows requires.
func environmentBlock(env []string) ([]uint16, error) {
	name := func(variable string) string { return fold(strings.Replace(variable, "=", "\x00", 1)) }
	var block []uint16
	for _, variable := range slices.SortedFunc(slices.Values(env), func(a, b string) int { return strings.Compare(name(a), name(b)) }) {
		text, err := windows.UTF16FromString(variable)
		if err != nil {
			return nil, err
		}
		block = append(block, text...)
	}
	return append(block, 0, 0), nil
}

// wait closes process once it has ended, and returns its exit code.
func wait(process windows.Handle) (status uint32, err error) {
	defer windows.CloseHandle(process) //nolint:errcheck // the result is known
	if _, err := windows.WaitForSingleObject(process, windows.INFINITE); err != nil {
		return 0, os.NewSyscallError("WaitForSingleObject", err)
	}
	err = windows.GetExitCodeProcess(process, &status)
	return status, os.NewSyscallError("GetExitCodeProcess", err)
}

// processes returns the first of the job's live processes.
func (j *job) processes() ([]uintptr, error) {
	var list struct { // JOBOBJECT_BASIC_PROCESS_ID_LIST
		assigned, listed uint32
		ids              [64]uintptr
	}
	ok, _, err := systemCall("kernel32.dll", "QueryInformationJobObject").Call(
		uintptr(j.handle), windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(&list)), unsafe.Sizeof(list), 0)
	if uint32(ok) == 0 && !errors.Is(err, windows.ERROR_MORE_DATA) {
		return nil, os.NewSyscallError("QueryInformationJobObject", err)
	}
	return list.ids[:list.listed], nil
}

func processName(id uintptr) (string, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(id))
	if err != nil {
		return "", err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // opened only to read
	name := make([]uint16, windows.MAX_LONG_PATH)
	size := uint32(len(name))
	err = windows.QueryFullProcessImageName(process, 0, &name[0], &size)
	return filepath.Base(windows.UTF16ToString(name)), err
}

// end terminates the job's processes and waits for them, since their handles keep their access until then.
func (j *job) end(status uint32) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if err := windows.TerminateJobObject(j.handle, status); err != nil {
			return os.NewSyscallError("TerminateJobObject", err)
		}
		if left, err := j.processes(); err != nil || len(left) == 0 {
			return err
		}
	}
	return errors.New("its processes did not end within 30 seconds")
}

func (w win32) endJobs(sid descriptor.SID) error {
	markers, err := os.ReadDir(w.jobDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, marker := range markers {
		id, ok := strings.CutPrefix(marker.Name(), sid.String()+"_")
		if !ok {
			continue
		}
		const query, terminate = 0x4, 0x8
		handle, _, err := systemCall("kernel32.dll", "OpenJobObjectW").Call(query|terminate, 0, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(jobPrefix+id))))
		if handle != 0 {
			j := job{handle: windows.Handle(handle)}
			err = j.end(revokedStatus)
			j.close()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("end a running sandbox: %w", err)
		}
	}
	return nil
}
