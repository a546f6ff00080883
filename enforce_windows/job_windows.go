package enforcewindows

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A job holds a command and all that it starts. Windows ends them when paddock closes it or dies.
type job struct {
	handle windows.Handle
}

const (
	jobPrefix = `Global\paddock-`
	// revokedStatus is the exit code of a job that lost a grant. Its bit 29 says it is none of Windows' own.
	revokedStatus = 0xE0AD_D0C4
)

func newJob(id string) (*job, error) {
	user, err := win32{}.user()
	if err != nil {
		return nil, err
	}
	// The label keeps the command from opening its own job, whose handle would let it outlive paddock.
	sd, err := windows.SecurityDescriptorFromString("D:(A;;GA;;;" + user.String() + ")S:(ML;;0x7;;;ME)")
	if err != nil {
		return nil, os.NewSyscallError("ConvertStringSecurityDescriptorToSecurityDescriptor", err)
	}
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
	return j, nil
}

// openJob returns fs.ErrNotExist for a job that has ended.
func openJob(id string) (*job, error) {
	const query, terminate = 0x4, 0x8
	handle, _, err := systemCall("kernel32.dll", "OpenJobObjectW").Call(query|terminate, 0, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(jobPrefix+id))))
	if handle == 0 {
		return nil, os.NewSyscallError("OpenJobObject", err)
	}
	return &job{windows.Handle(handle)}, nil
}

func (j *job) close() { _ = windows.CloseHandle(j.handle) }

// start makes the process, suspended, inside the job, so that there is no moment at which it could escape it.
// It shares this console, as under a restricted token it cannot open one, and inherits only stdio.
func (j *job) start(token windows.Token, executable, line, dir string, env []string, stdio [3]*os.File) (started windows.ProcessInformation, err error) {
	var std [3]windows.Handle
	var inherited []windows.Handle
	for i, f := range stdio {
		if f.Fd() == 0 || windows.Handle(f.Fd()) == windows.InvalidHandle {
			continue
		}
		self := windows.CurrentProcess()
		if err := windows.DuplicateHandle(self, windows.Handle(f.Fd()), self, &std[i], 0, true, windows.DUPLICATE_SAME_ACCESS); err != nil {
			return started, os.NewSyscallError("DuplicateHandle", err)
		}
		defer windows.CloseHandle(std[i]) //nolint:errcheck // a copy
		inherited = append(inherited, std[i])
	}
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return started, err
	}
	defer attributes.Delete()
	const jobList = 0x0002000D // PROC_THREAD_ATTRIBUTE_JOB_LIST
	err = attributes.Update(jobList, unsafe.Pointer(&j.handle), unsafe.Sizeof(j.handle))
	if err == nil && len(inherited) > 0 {
		err = attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&inherited[0]), uintptr(len(inherited))*unsafe.Sizeof(inherited[0]))
	}
	if err != nil {
		return started, os.NewSyscallError("UpdateProcThreadAttribute", err)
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
		return started, err
	}
	err = windows.CreateProcessAsUser(token, executable16, line16, nil, nil, len(inherited) > 0,
		windows.CREATE_SUSPENDED|windows.CREATE_UNICODE_ENVIRONMENT|windows.EXTENDED_STARTUPINFO_PRESENT, &block[0], dir16, &startup.StartupInfo, &started)
	if err != nil {
		return started, &fs.PathError{Op: "start", Path: executable, Err: err}
	}
	return started, nil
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

// wait lets a suspended process run, and returns its exit code.
func wait(p windows.ProcessInformation) (status uint32, err error) {
	// This fails only for a thread that has been ended already, which the exit code then explains.
	_, _ = windows.ResumeThread(p.Thread)
	if _, err := windows.WaitForSingleObject(p.Process, windows.INFINITE); err != nil {
		return 0, os.NewSyscallError("WaitForSingleObject", err)
	}
	err = windows.GetExitCodeProcess(p.Process, &status)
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
	switch {
	case uint32(ok) != 0:
		return list.ids[:list.listed], nil
	case errors.Is(err, windows.ERROR_MORE_DATA):
		return list.ids[:], nil
	}
	return nil, os.NewSyscallError("QueryInformationJobObject", err)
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
