package spine

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/backend"
)

func TestTenReloadsUnderLoadLoseNothing(t *testing.T) {
	withAndWithoutLanes(t, func(t *testing.T, lanes string) {
		t.Parallel()
		nodes := backend.StartMany(t, "a", "b", "dead", "drained")
		config := func(i int) string {
			strategy := []string{"least_connections", "latency", "weighted_round_robin"}[i%3]
			return fmt.Sprintf("%sclient_timeouts: {idle: %ds}\n", lanes, 100+i) + backend.Config(nodes, "strategy: "+strategy)
		}
		g := backend.Front(t, config(0))
		g.Operate("drain", "default", "drained")
		nodes[2].Stop(syscall.SIGKILL)
		rig.Eventually(t, "the node is UNHEALTHY", func() bool { return g.Node("default", "dead").Health == "UNHEALTHY" })
		sockets := make([]*websocket.Conn, 8)
		for i := range sockets {
			sockets[i] = backend.OpenSocket(t, g.URL)
		}

		client := backend.NewClient(t, g.URL)
		load := client.Load(0, 64, backend.Mixed)
		for i := 1; i <= 10; i++ {
			g.Reconfigure(config(i))
			if dead, drained := g.Node("default", "dead"), g.Node("default", "drained"); dead.Health != "UNHEALTHY" || !drained.Draining {
				t.Fatalf("after reload %d: %+v, %+v", i, dead, drained)
			}
			load.AwaitMore(64)
			for _, socket := range sockets {
				rig.Must(t, backend.Echo(t.Context(), socket))
			}
		}
		load.Stop()
		client.Audit(nodes, nil)

		rig.Eventually(t, "the sockets alone are in flight", func() bool {
			return g.Node("default", "a").Active+g.Node("default", "b").Active == len(sockets)
		})
		if got, want := g.Node("default", "a").Requests+g.Node("default", "b").Requests, len(client.Calls())+len(sockets); got != want {
			t.Errorf("the two working nodes count %d requests, want %d", got, want)
		}
	})
}

func TestANodeWithANewPortIsANewNode(t *testing.T) {
	nodes := backend.StartMany(t, "a", "a")
	g := backend.Front(t, backend.Config(nodes[:1]))
	g.Operate("drain", "default", "a")
	g.Reconfigure(backend.Config(nodes[1:]))

	client := backend.NewClient(t, g.URL)
	client.Do(backend.Request{})
	client.Audit(nodes[1:], nil)
}
