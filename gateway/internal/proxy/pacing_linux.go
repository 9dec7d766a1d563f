package proxy

import (
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// withoutPacing gives a connection to a node on loopback the congestion control that every
// kernel allows. Loopback has no congestion, and BBR would still set a timer for each
// packet of a large body, which can halve the rate of uploads.
func withoutPacing(_, address string, socket syscall.RawConn) error {
	if node, _ := netip.ParseAddrPort(address); !node.Addr().IsLoopback() {
		return nil
	}
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	})
}
