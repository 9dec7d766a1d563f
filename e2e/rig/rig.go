// Package rig runs the built gateway, and the programs around it, for the
// end-to-end tests. Like those tests it imports nothing of the gateway's.
package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// WaitLimit is how long a test waits for something that should come soon.
const WaitLimit = 60 * time.Second

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(filepath.Dir(strings.TrimSpace(string(out)))), err
})

// Root returns the folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	Must(t, err)
	return dir
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("GATEWAY_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	return Build("cmd/gateway")
})

// Binary returns the gateway that GATEWAY_BINARY names, or else builds one.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	return path
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition, and ends the test if it does not come.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	Within(t, WaitLimit, what, holds)
}

// Within is [Eventually] with another timeout.
func Within(t testing.TB, timeout time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}

// WriteFile writes a file and the folders above it, and returns its path.
func WriteFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// FreeAddress returns a loopback address that a server can leave and come back
// to. Its port is below those that the kernel gives to connections and to port
// 0, and the same port for UDP marks it as taken until the test ends.
func FreeAddress(t testing.TB) string {
	t.Helper()
	var options net.ListenConfig
	for port := 21000; port < 31000; port++ {
		address := fmt.Sprintf("127.0.0.1:%d", port)
		mark, err := options.ListenPacket(context.Background(), "udp", address)
		if err != nil {
			continue
		}
		if canListen(address) {
			t.Cleanup(func() { _ = mark.Close() })
			return address
		}
		Must(t, mark.Close())
	}
	t.Fatal("no free port")
	return ""
}

// canListen lets no program start meanwhile, since a child has a copy of every
// socket until its exec, and that copy would go on listening.
func canListen(address string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	return err == nil && l.Close() == nil
}
