//go:build linux

package enforcelinux

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// shieldInput returns what to give a command in place of its input, and a function to call when it has ended.
//
// Through /proc/self/fd a command could reopen a file for writing, on the host's
// own mount. So it gets a file's content through a pipe, and the file's position
// is afterwards set to how much it took.
func shieldInput(input *os.File) (*os.File, func(), error) {
	var st unix.Stat_t
	if unix.Fstat(int(input.Fd()), &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink == 0 {
		return input, func() {}, nil
	}
	start, err := input.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	sent := make(chan int64, 1)
	go func() {
		n, _ := io.Copy(w, io.NewSectionReader(input, start, 1<<62)) // the command sees a failure as the end
		w.Close()
		sent <- n
	}()
	return r, func() {
		w.Close()
		taken := <-sent
		unread, _ := unix.IoctlGetUint32(int(r.Fd()), unix.TIOCINQ)
		_, _ = input.Seek(start+taken-int64(unread), io.SeekStart) // it could be done before
		r.Close()
	}, nil
}
