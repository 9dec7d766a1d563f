package outage

import (
	"flag"
	"net/http"
	"testing"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/backend"
)

func TestMain(m *testing.M) {
	// The parallel tests mostly wait for real timeouts, so cores don't limit them.
	_ = flag.Set("test.parallel", "32")
	m.Run()
}

// solo is a gateway in front of its only node.
type solo struct {
	*rig.Gateway
	node   *backend.Node
	client *backend.Client
}

// front adds more to the top level of the default config.
func front(t *testing.T, node *backend.Node, more string) solo {
	t.Helper()
	g := backend.Front(t, more+"\n"+backend.Config([]*backend.Node{node}))
	return solo{g, node, backend.NewClient(t, g.URL)}
}

func (s solo) audit(excused func(backend.Call) bool) {
	s.client.Audit([]*backend.Node{s.node}, excused)
}

var post = backend.Request{Method: http.MethodPost, Send: 300}

func isUnavailable(c backend.Call) bool {
	return c.Outcome == backend.Refused && c.Status == http.StatusServiceUnavailable && c.RetryAfter != ""
}

func wantStatus(t *testing.T, url string, want int) {
	t.Helper()
	if status, body := rig.Get(t, url); status != want {
		t.Errorf("%s answered %d %s, want %d", url, status, body, want)
	}
}
