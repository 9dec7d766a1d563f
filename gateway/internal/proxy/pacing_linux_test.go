package proxy

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyANodeOnLoopbackHasItsCongestionControlChanged(t *testing.T) {
	for address, isLocal := range map[string]bool{"127.0.0.1:80": true, "[::1]:80": true, "192.0.2.1:80": false, "/run/node.sock": false} {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0) // never connected
		if err != nil {
			t.Fatal(err)
		}
		socket := os.NewFile(uintptr(fd), address)
		t.Cleanup(func() { _ = socket.Close() })
		want, _ := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		if isLocal {
			want = "reno"
		}
		raw, _ := socket.SyscallConn()
		err = withoutPacing("tcp", address, raw)
		if got, _ := unix.GetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION); err != nil || got != want {
			t.Errorf("%s has %q, want %q: %v", address, got, want, err)
		}
	}
}
