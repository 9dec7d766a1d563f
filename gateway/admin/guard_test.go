package admin

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnotherPageCanNeitherReadNorAct(t *testing.T) {
	f := newFixture(t, "")
	for _, headers := range [][]string{
		{"Host", "rebound.test"},
		{"Host", "localhost.rebound.test:9901", "Sec-Fetch-Site", "same-origin"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"},
		{"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"},
	} {
		for _, call := range []string{"GET /api/status", "GET /metrics", "GET /debug/pprof/", "POST /api/pools/api/nodes/a/drain"} {
			method, path, _ := strings.Cut(call, " ")
			if status, _ := f.ask(t, method, path, headers...); status != http.StatusForbidden {
				t.Errorf("%s with %q got %d", call, headers, status)
			}
		}
	}
	if f.pool.Snapshot().Nodes[0].Draining {
		t.Error("a refused request drained the node")
	}
}

func TestOperatorsAndLinksGetIn(t *testing.T) {
	f := newFixture(t, "")
	for _, headers := range [][]string{
		nil, {"Host", "LOCALHOST:1234"}, {"Host", "[::1]:9901"}, {"Origin", f.url}, {"Sec-Fetch-Site", "same-origin"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"},
	} {
		if status, _ := f.ask(t, http.MethodGet, "/", headers...); status != http.StatusOK {
			t.Errorf("%q got %d", headers, status)
		}
	}
}

func TestATokenGuardsAllButTheDashboardsFiles(t *testing.T) {
	f := newFixture(t, "open sesame")
	for _, path := range []string{"/api/status", "/api/requests", "/api/history", "/api/events", "/metrics", "/debug/pprof/heap", "/assets/../api/status"} {
		for _, offered := range []string{"", "Bearer", "Bearer open", "Bearer open sesame!", "Basic open sesame"} {
			if status, _ := f.ask(t, http.MethodHead, path, "Authorization", offered); status != http.StatusUnauthorized {
				t.Errorf("%s with %q got %d", path, offered, status)
			}
		}
		if status, _ := f.ask(t, http.MethodHead, path, "Authorization", "bearer open sesame", "Host", "gateway.internal"); status != http.StatusOK {
			t.Errorf("%s with the token got %d", path, status)
		}
	}
	for _, path := range []string{"/", "/assets/main.js"} {
		if status, _ := f.ask(t, http.MethodGet, path); status != http.StatusOK {
			t.Errorf("%s got %d", path, status)
		}
	}
}
