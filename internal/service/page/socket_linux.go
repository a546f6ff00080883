package page

import "syscall"

// exclusive has nothing to do: Linux shares a listening port only if its first owner asks for that.
func exclusive(string, string, syscall.RawConn) error { return nil }
