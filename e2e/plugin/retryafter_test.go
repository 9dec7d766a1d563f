package plugin

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/poolgate/e2e/rig"
)

func TestRetryAfterWaitsAsLongAsTheNodeAsks(t *testing.T) {
	// The node refuses each path once, with the Retry-After that the client chose.
	var firstSeen sync.Map
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wait := r.Header.Get("X-Wait")
		first, again := firstSeen.LoadOrStore(r.URL.Path, time.Now())
		switch {
		case wait == "":
		case again:
			w.Header().Set("X-Waited", time.Since(first.(time.Time)).String())
		default:
			w.Header().Set("Retry-After", wait)
			http.Error(w, "slow down", http.StatusTooManyRequests)
		}
	}))
	defer node.Close()

	dir := t.TempDir()
	run(t, rig.Root(t), "plugin build examples/predicates/retry-after -o "+filepath.Join(dir, "plugins.d", "retry-after.wasm"), 0)
	rig.WriteFile(t, dir, "gateway.yaml", rig.FreePorts+
		"routes: [{path: /*, pool: default}]\npools: {default: {nodes: ['"+node.URL+"'], retry: {predicate: retry-after}}}")
	g := rig.Launch(t, rig.Command(t, dir))

	for _, c := range []struct {
		name, method, wait string
		retried            bool
		atLeast            time.Duration
	}{
		{"date", http.MethodGet, time.Now().Add(time.Second).UTC().Format(http.TimeFormat), true, 0},
		{"seconds", http.MethodGet, "1", true, time.Second},
		{"unreadable", http.MethodGet, "soon", true, 0},
		{"too-long", http.MethodGet, "60", false, 0},
		{"too-late", http.MethodGet, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), false, 0},
		{"post", http.MethodPost, "1", false, 0},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, g.URL+"/"+c.name, nil)
		rig.Must(t, err)
		request.Header.Set("X-Wait", c.wait)
		response, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		body, err := io.ReadAll(response.Body)
		rig.Must(t, err)
		rig.Must(t, response.Body.Close())

		waited, _ := time.ParseDuration(response.Header.Get("X-Waited"))
		served := response.StatusCode == http.StatusOK && waited >= c.atLeast
		relayed := response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == c.wait &&
			strings.Contains(string(body), "slow down")
		if served != c.retried || relayed == c.retried {
			t.Errorf("%s: got %d %q after %v, with %v", c.name, response.StatusCode, body, waited, response.Header)
		}
	}
	if p := g.Status().Plugins["retry-after"]; p.Calls == 0 || p.Faults > 0 {
		t.Errorf("its status is %+v", p)
	}
}
