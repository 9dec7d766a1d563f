package outage

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/backend"
)

// behindHAProxy returns the address of a TCP forwarder to a node. With no retries
// it accepts and closes at once while the node is down, as Docker's does.
func behindHAProxy(t *testing.T, node *backend.Node, retries int) string {
	address := rig.FreeAddress(t)
	config := rig.WriteFile(t, t.TempDir(), "haproxy.cfg", fmt.Sprintf(`global
  maxconn 1000
listen forward
  mode tcp
  timeout connect 3s
  timeout client 2m
  timeout server 2m
  retries %d
  bind %s
  server a %s
`, retries, address, node.Address))
	rig.Spawn(t, exec.Command(rig.Program(t, "haproxy"), "-db", "-f", config))
	rig.Eventually(t, "HAProxy listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func TestRealServersRestartUnderLoad(t *testing.T) {
	t.Parallel()
	const direct = -1
	for name, c := range map[string]struct {
		start   func(testing.TB, string) *backend.Node
		retries int
		signal  syscall.Signal
		down    time.Duration
	}{
		"Node.js is killed behind a forwarder": {backend.StartNodeJS, 0, syscall.SIGKILL, time.Second},
		"Node.js stops behind a forwarder":     {backend.StartNodeJS, 0, syscall.SIGTERM, time.Second},
		// By default HAProxy is silent for three retries, a second apart, before it closes.
		"Node.js stops behind HAProxy's defaults": {backend.StartNodeJS, 3, syscall.SIGTERM, 4 * time.Second},
		"gunicorn":                    {backend.StartGunicorn, direct, syscall.SIGTERM, time.Second},
		"gunicorn behind a forwarder": {backend.StartGunicorn, 0, syscall.SIGTERM, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := c.start(t, "a")
			defer func() { node.Stop(syscall.SIGTERM) }() // a killed gunicorn leaves its worker behind
			config := plainConfig(node)
			if c.retries != direct {
				config = strings.Replace(config, node.Address, behindHAProxy(t, node, c.retries), 1)
			}
			client := backend.NewClient(t, backend.Front(t, config).URL)
			load := client.Load(20*time.Millisecond, 500, backend.Mixed)
			const restarts = 2
			for range restarts {
				// New POSTs queue here while held ones end, and then go out together. That
				// burst must not meet the stop.
				load.BetweenPosts(func() {})
				load.AwaitMore(60)
				wantQuiet(t, node)
				load.BetweenPosts(func() { node.Stop(c.signal) })
				time.Sleep(c.down)
				node.Revive(backend.Well)
			}
			load.AwaitMore(100)
			load.Stop()
			// A forwarder takes the POSTs that come together, before anything has shown
			// that the node is gone. Each outage has 25 or more.
			lost := 4 * restarts
			if c.retries == direct {
				lost = 0
			}
			auditPOSTs(t, client, []*backend.Node{node}, lost)
			wantQuiet(t, node)
			if t.Logf("%d checks", node.Checks()); node.Checks() > 5*restarts {
				t.Errorf("%d checks reached the server in %d restarts", node.Checks(), restarts)
			}
		})
	}
}

// wantQuiet fails if a server has complained of anything.
func wantQuiet(t *testing.T, node *backend.Node) {
	t.Helper()
	if output := node.Output(); output != "" {
		t.Errorf("the server printed: %s", output)
	}
}

// One sync worker responds to nothing while it works, as a frozen node does.
func TestSlowRequestsOnGunicornDrawFewChecks(t *testing.T) {
	t.Parallel()
	nodes := []*backend.Node{backend.StartGunicorn(t, "a"), backend.StartGunicorn(t, "b")}
	for _, node := range nodes {
		defer node.Stop(syscall.SIGTERM)
	}
	client := backend.NewClient(t, backend.Front(t, plainConfig(nodes...)).URL)
	time.Sleep(2500 * time.Millisecond) // over a probe's interval
	if checks := nodes[0].Checks() + nodes[1].Checks(); checks > 0 {
		t.Errorf("%d checks reached idle servers", checks)
	}
	load := client.Load(20*time.Millisecond, 100, func(i int) backend.Request {
		if i%25 == 24 {
			return working(400 * time.Millisecond)(i)
		}
		return backend.Mixed(i)
	})
	load.AwaitMore(250)
	load.Stop()

	client.Audit(nodes, nil)
	calls, extra := len(client.Calls()), -len(client.Calls())
	for _, node := range nodes {
		wantQuiet(t, node)
		t.Logf("%s: %d runs and %d checks", node.Name, len(node.Ledger()), node.Checks())
		extra += len(node.Ledger()) + node.Checks()
	}
	if extra > calls/5 {
		t.Errorf("checks and moved requests added %d to %d calls", extra, calls)
	}
}
