package llm_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"example.com/poolgate/e2e/rig"
)

// echo answers with the request's model and key, and refuses the key "revoked".
func echo(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer revoked" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"ok"}}],"request":%s,"key":%q,"team":%q}`, body, r.Header.Get("Authorization"), r.Header.Get("X-Team"))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func ask(t *testing.T, url, key, model string) (status int, body string) {
	t.Helper()
	method, content := http.MethodPost, fmt.Sprintf(`{"model":%q}`, model)
	if model == "" {
		method, content = http.MethodGet, ""
	}
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(content))
	rig.Must(t, err)
	r.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(r)
	rig.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return response.StatusCode, string(answer)
}

func TestRoutesThatShareAPathKeepTheirOwnRules(t *testing.T) {
	g := rig.Start(t, fmt.Sprintf(`
routes:
  - {path: /ai/*, strip_prefix: /ai, pool: cheap, auth: {api_keys: [everyone]}, request_headers: {set: {X-Team: all}}}
  - {path: /ai/*, strip_prefix: /ai, model: planning, pool: dear, auth: {api_keys: [planner]}, rate_limit: {requests: 1, per: 1h, by: key}}
  - {path: /ai/v1/chat/completions, strip_prefix: /ai, model: own, pool: own, auth: {api_keys: [planner]}}
pools:
  cheap: {kind: llm, nodes: [{api: openai, url: %q, api_key: k1, model: small}]}
  dear: {kind: llm, nodes: [{api: openai, url: %[1]q, api_key: k2, model: large}]}
  own: {kind: llm, nodes: [{api: openai, url: %[1]q, forward_key: true}]}
`, echo(t)))
	const chat = "/ai/v1/chat/completions"
	for _, step := range []struct {
		path, key, model string
		status           int
		has              string
	}{
		{chat, "everyone", "anything", 200, `"request":{"model":"small"},"key":"Bearer k1","team":"all"`},
		{chat, "everyone", "planning", 401, `{"error":{"type":"invalid_request_error"`},
		{chat, "planner", "anything", 401, `"code":"unauthorized"`},
		{chat, "planner", "planning", 200, `"request":{"model":"large"},"key":"Bearer k2","team":""`},
		{chat, "planner", "planning", 429, `"type":"rate_limit_error"`},
		{chat, "everyone", "anything", 200, "small"},
		{chat, "planner", "own", 200, `"request":{"model":"own"},"key":""`},
		{"/ai/v1/messages", "stranger", "planning", 401, `{"type":"error","error":{"type":"authentication_error"`},
		{"/ai/v1/models", "everyone", "", 200, `"first_id":"small","last_id":"small"`},
		{"/ai/v1/models", "stranger", "", 401, "unauthorized"},
		{"/ai/v1/files", "everyone", "", 404, "does not pass on"},
	} {
		if status, body := ask(t, g.URL+step.path, step.key, step.model); status != step.status || !strings.Contains(body, step.has) {
			t.Errorf("%+v got %d %s", step, status, body)
		}
	}
}

func TestANewKeyEndsTheRestOfTheOldOne(t *testing.T) {
	url := echo(t)
	config := func(key string) string {
		return fmt.Sprintf(`
routes: [{pool: chat, auth: none}]
pools:
  chat: {kind: llm, nodes: [{id: a, api: openai, url: %q, api_key: %s}, {id: b, api: openai, url: %[1]q, api_key: spare}]}
`, url, key)
	}
	g := rig.Start(t, config("revoked"))
	answeredWith := func(key string) bool {
		_, body := ask(t, g.URL+"/v1/chat/completions", "none", "m")
		return strings.Contains(body, "Bearer "+key)
	}
	if !answeredWith("spare") {
		t.Fatal("the second node did not answer")
	}
	rig.WriteFile(t, g.Dir, "gateway.yaml", rig.FreePorts+config("renewed"))
	g.Signal(syscall.SIGHUP)
	rig.Eventually(t, "the new key is used", func() bool { return answeredWith("renewed") })
}
