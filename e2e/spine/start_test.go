package spine

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/backend"
)

var freePortFlags = []string{"--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}

func TestUpstreamFlagReachesNodeJSThroughLocalhost(t *testing.T) {
	node := backend.StartNodeJS(t, "js")
	dir := t.TempDir()
	rig.WriteFile(t, dir, "gateway.yaml", "this file is not named, so it is ignored")
	upstream := strings.Replace(node.URL(), "127.0.0.1", "localhost", 1)
	g := rig.Launch(t, rig.Command(t, dir, append(freePortFlags, "--upstream", upstream)...))

	client := backend.NewClient(t, g.URL)
	client.Do(backend.Request{})
	client.Do(backend.Request{Method: http.MethodPost, Send: 300})
	client.Do(backend.Request{Method: http.MethodPut, Send: 3 << 20, Receive: 3 << 20})
	client.Audit([]*backend.Node{node}, nil)
	g.AwaitHealthy()
}

func TestBackendNodesAloneIsAConfig(t *testing.T) {
	nodes := backend.StartMany(t, "a", "b")
	cmd := rig.Command(t, t.TempDir(), freePortFlags...)
	cmd.Env = append(cmd.Env, fmt.Sprintf(`BACKEND_NODES=[{"id":"a","url":%q,"weight":300},{"id":"b","url":%q,"weight":100}]`,
		nodes[0].URL(), nodes[1].URL()))
	g := rig.Launch(t, cmd)
	g.AwaitOutput(`"nodes_from":"BACKEND_NODES"`)
	g.AwaitHealthy()

	client := backend.NewClient(t, g.URL)
	for i := range 40 {
		client.Do(backend.Mixed(i))
	}
	client.Audit(nodes, nil)
	if a, b := len(nodes[0].Ledger()), len(nodes[1].Ledger()); a != 30 || b != 10 {
		t.Errorf("the nodes ran %d and %d requests, want 30 and 10", a, b)
	}
}

func TestAStartOnBadInputEndsWithTheCause(t *testing.T) {
	node := backend.Start(t, "a")
	nodes := []*backend.Node{node}
	good := backend.Config(nodes)
	for name, c := range map[string]struct {
		config string
		want   []string
	}{
		"an unknown key":       {rig.FreePorts + backend.Config(nodes, "stratgy: latency"), []string{"gateway.yaml:8", "stratgy", "strategy"}},
		"broken YAML":          {rig.FreePorts + good + "  [", []string{"gateway.yaml:"}},
		"an unset variable":    {rig.FreePorts + backend.Config(nodes, "slow_start: ${NO_SUCH_VARIABLE}"), []string{"NO_SUCH_VARIABLE"}},
		"a missing plugin":     {rig.FreePorts + backend.Config(nodes, "strategy: absent"), []string{"gateway.yaml:8", "absent"}},
		"a broken plugin":      {rig.FreePorts + backend.Config(nodes, "strategy: broken"), []string{"broken", "WebAssembly"}},
		"a port in use":        {"listen: " + node.Address + "\nadmin: \"off\"\n" + strings.ReplaceAll(good, node.Address, rig.FreeAddress(t)), []string{node.Address, "in use"}},
		"an admin port in use": {"listen: 127.0.0.1:0\nadmin: " + node.Address + "\n" + strings.ReplaceAll(good, node.Address, rig.FreeAddress(t)), []string{"admin", node.Address, "in use"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rig.WriteFile(t, dir, "gateway.yaml", c.config)
			rig.WriteFile(t, dir, "plugins.d/broken.wasm", "<html>404</html>")
			output, code := rig.Run(t, dir)
			if code != 1 {
				t.Errorf("exit %d, want 1", code)
			}
			for _, want := range c.want {
				if !strings.Contains(output, want) {
					t.Errorf("the output lacks %q", want)
				}
			}
		})
	}
}
