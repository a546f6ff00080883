package control

import "net"

// vetPeer leaves it to the folder's permissions.
func vetPeer(*net.UnixConn) error { return nil }
