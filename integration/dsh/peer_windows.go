package dsh

import "net/netip"

// Confined cannot tell who has opened a connection on Windows, so DSH's web API stays open to commands there.
func Confined(_, _ netip.AddrPort) (bool, error) { return false, nil }
