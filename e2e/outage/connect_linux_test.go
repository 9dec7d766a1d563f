package outage

import (
	"fmt"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/backend"
)

// silentAddress answers no connect, as a machine that is off: its backlog is full.
func silentAddress(t *testing.T) string {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	raw, err := socket.SyscallConn()
	rig.Must(t, err)
	rig.Must(t, raw.Control(func(fd uintptr) { rig.Must(t, syscall.Listen(int(fd), 0)) }))
	filler, err := net.Dial("tcp", socket.Addr().String())
	rig.Must(t, err)
	t.Cleanup(func() { _ = filler.Close() })
	return socket.Addr().String()
}

func TestACallerThatLeftDuringASlowConnectIsNeverSent(t *testing.T) {
	t.Parallel()
	for _, lanes := range []string{"lanes: true", "lanes: false"} {
		t.Run(lanes, func(t *testing.T) {
			t.Parallel()
			node := backend.Start(t, "b")
			g := rig.Start(t, fmt.Sprintf(`%s
routes: [{path: /*, pool: default}]
pools: {default: {health: "off", strategy: ordered, nodes: [%q, %q]}}`, lanes, silentAddress(t), node.URL()))
			client := backend.NewClient(t, g.URL)
			for _, size := range []int{0, 300, 70 << 10, 95 << 10, 500 << 10} {
				client.Go(backend.Request{Method: http.MethodPost, Send: size, LeaveAfter: 500 * time.Millisecond})
			}
			stayed := client.Do(post)
			g.Signal(syscall.SIGTERM)
			g.Wait()
			if ledger := node.Ledger(); len(ledger) != 1 || ledger[0].ID != stayed.ID {
				t.Errorf("the node ran %v, want %s alone", ledger, stayed.ID)
			}
		})
	}
}
