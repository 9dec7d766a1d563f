package admin

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnOddIDCanBeDrainedAndEnabled(t *testing.T) {
	client := NewClient(newFixture(t, "t").url, "t")
	node, err := client.Drain(t.Context(), "api", oddID)
	if must(t, err); node.ID != oddID || node.State != Draining || node.Reason == "" {
		t.Errorf("after a drain: %+v", node)
	}
	node, err = client.Enable(t.Context(), "api", oddID)
	if must(t, err); node.State != Up {
		t.Errorf("after an enable: %+v", node)
	}
}

func TestARefusalSaysWhy(t *testing.T) {
	client := NewClient(newFixture(t, "").url, "")
	_, noPool := client.Drain(t.Context(), "web", "a")
	_, noNode := client.Node(t.Context(), "api", "z")
	_, rejected := client.Reload(t.Context())
	for want, err := range map[string]error{`no pool "web"`: noPool, `no node "z"`: noNode, "line 3": rejected} {
		if refusal, ok := errors.AsType[*Refusal](err); !ok || !strings.Contains(refusal.Message, want) {
			t.Errorf("got %v, want a refusal with %s", err, want)
		}
	}
}

func TestStatusLeavesOutANodesQuery(t *testing.T) {
	status, raw, err := NewClient(newFixture(t, "").url, "").Status(t.Context())
	if must(t, err); status.Pools["api"].Nodes[0].URL != "https://a.test/v1" || strings.Contains(string(raw), "hunter2") {
		t.Errorf("got %s", raw)
	}
}

func TestAnotherServersOKIsNoSuccess(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	defer server.Close()
	client := NewClient(server.URL, "")
	_, _, status := client.Status(t.Context())
	_, reload := client.Reload(t.Context())
	_, drain := client.Drain(t.Context(), "api", "a")
	if status == nil || reload == nil || drain == nil {
		t.Errorf("status: %v; reload: %v; drain: %v", status, reload, drain)
	}
}
