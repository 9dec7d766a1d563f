package admin

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"example.com/poolgate/e2e/rig"
)

func run(t *testing.T, dir string, wantCode int, args ...string) string {
	t.Helper()
	output, code := rig.Run(t, dir, args...)
	if code != wantCode {
		t.Fatalf("gateway %s: exit %d, want %d:\n%s", args, code, wantCode, output)
	}
	return output
}

func TestCommandsFindTheGatewayThroughABrokenFile(t *testing.T) {
	dir, address := t.TempDir(), rig.FreeAddress(t)
	config := "listen: 127.0.0.1:0\nadmin: {address: '" + address + "', token: sesame}\n" + onePool("a", startNode(t)) +
		"    health: {headers: {X-Key: '${ONLY_THE_GATEWAY_HAS_THIS}'}}\n"
	path := rig.WriteFile(t, dir, "gateway.yaml", config)
	cmd := rig.Command(t, dir)
	cmd.Env = append(cmd.Env, "ONLY_THE_GATEWAY_HAS_THIS=1")
	rig.Launch(t, cmd)
	wantAll(t, run(t, dir, 0, "reload"), "generation 2")
	wantAll(t, run(t, dir, 0, "status"), "no change")

	rig.Replace(t, dir, "gateway.yaml", config+"limits: [\n")
	elsewhere := t.TempDir()
	wantAll(t, run(t, elsewhere, 1, "reload", "-c", path), "rejected", "invalid YAML")
	wantAll(t, run(t, dir, 0, "status"), "A reload was rejected", "Pool default: 1 of 1 up")

	wantAll(t, run(t, elsewhere, 1, "status", "--admin", address), "GATEWAY_ADMIN_TOKEN")
	t.Setenv("GATEWAY_ADMIN_TOKEN", "sesame")
	var status rig.Status
	rig.Must(t, json.Unmarshal([]byte(run(t, elsewhere, 0, "status", "--json", "--admin", address)), &status))
	if status.Config.Generation != 2 || status.Config.LastError == "" {
		t.Errorf("got %+v", status)
	}
	wantAll(t, run(t, elsewhere, 1, "status", "--admin", rig.FreeAddress(t)), "no gateway answers")
}

func TestDrainWaitsForRequestsInFlight(t *testing.T) {
	n := startNode(t)
	g := rig.Start(t, onePool(markup, n))
	at := "--admin=" + g.Addresses["admin"]
	watch := rig.Spawn(t, rig.Command(t, g.Dir, "status", "--watch", at))
	watch.AwaitOutput("1 of 1 up")
	wantAll(t, run(t, g.Dir, 0, "__complete", "drain", at, "d"), "default\n")
	wantAll(t, run(t, g.Dir, 0, "__complete", "drain", at, "default", ""), markup+"\n")
	wantAll(t, run(t, g.Dir, 1, "drain", at, "default", "b"), `no node "b"`)

	answered := make(chan error, 1)
	go func() {
		response, err := http.Get(g.URL + "/slow")
		if err == nil {
			err = response.Body.Close()
		}
		answered <- err
	}()
	rig.Eventually(t, "the request is in flight", func() bool { return g.Node("default", markup).Active == 1 })
	wantAll(t, run(t, g.Dir, 1, "drain", at, "default", markup, "--wait", "--timeout", "100ms"), "still has 1 request")
	watch.AwaitOutput("draining")

	drain := rig.Spawn(t, rig.Command(t, g.Dir, "drain", at, "default", markup, "--wait"))
	drain.AwaitOutput("Waiting for 1 request")
	close(n.release)
	if code := drain.Wait(); code != 0 || !strings.Contains(drain.Output(), "has 0 in flight") {
		t.Errorf("exit %d: %s", code, drain.Output())
	}
	rig.Must(t, <-answered)
	wantAll(t, run(t, g.Dir, 0, "enable", at, "default", markup), "State: up")
}
