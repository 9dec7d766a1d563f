package edge

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// serveWithNode treats a node's response headers as the proxy does.
func serveWithNode(t *testing.T, o Options, node http.Header) door {
	chain := newChain(t, o, newState())
	return serve(t, chain.Then(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range node {
			w.Header()[name] = append(w.Header()[name], values...)
		}
		chain.Response(w.Header())
	})))
}

func TestAnEmptyChainAddsNothing(t *testing.T) {
	chain, h := newChain(t, Options{}, newState()), http.NewServeMux()
	if chain.Then(h) != http.Handler(h) || chain.Response != nil {
		t.Error("the chain is not empty")
	}
}

func TestRequestRulesCoverEverySpelling(t *testing.T) {
	a := serveChain(t, Options{RequestHeaders: HeaderRules{
		Set: map[string]string{"x-env": "prod", "host": "inner.test"}, Remove: []string{"x-debug"},
	}}).send(t, "GET /", "X-Env: a", "X_Env: b", "X-Debug: 1", "X_Debug: 1", "X-Kept: 1")
	equal(t, "host", a.seen.Host, "inner.test")
	wantHeaders(t, a.seen.Header, map[string]string{"X-Env": "prod", "X_Env": "", "X-Debug": "", "X_Debug": "", "X-Kept": "1", "Host": ""})
}

func TestResponseRulesApplyToNodesAndToOurOwnErrors(t *testing.T) {
	d := serveWithNode(t, Options{APIKeys: []string{"key"}, ResponseHeaders: HeaderRules{
		Set: map[string]string{"x-frame-options": "DENY"}, Remove: []string{"server"},
	}}, http.Header{"Server": {"node"}, "X-Frame-Options": {"SAMEORIGIN"}})
	for _, key := range []string{"key", "wrong", "key"} {
		wantHeaders(t, d.send(t, "GET /", "X-API-Key: "+key).header, map[string]string{"X-Frame-Options": "DENY", "Server": ""})
	}
}

func TestTheRoutesCORSPolicyIsTheOnlyOne(t *testing.T) {
	d := serveWithNode(t, Options{APIKeys: []string{"key"}, CORS: &CORS{
		Origins: []string{"https://*.app.test/"}, Expose: []string{"X-Total"}, Credentials: true, MaxAge: time.Minute,
	}}, http.Header{"Access-Control-Allow-Origin": {"*"}, "Vary": {"Accept"}})
	const origin, allow = "https://a.app.test", "Access-Control-Allow-Origin"

	wantHeaders(t, d.send(t, "OPTIONS /", "Origin: "+origin, "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: x-api-key").header,
		map[string]string{allow: origin, "Access-Control-Allow-Methods": "PUT", "Access-Control-Allow-Headers": "X-Api-Key", "Access-Control-Max-Age": "60"})
	wantHeaders(t, d.send(t, "PUT /", "Origin: "+origin, "X-API-Key: key").header, map[string]string{
		allow: origin, "Access-Control-Allow-Credentials": "true", "Access-Control-Expose-Headers": "X-Total", "Vary": "Origin | Accept",
	})
	refused := d.send(t, "OPTIONS /", "Origin: "+origin)
	equal(t, "an OPTIONS that is no preflight", refused.status, 401)
	wantHeaders(t, refused.header, map[string]string{allow: origin})
	wantHeaders(t, d.send(t, "GET /", "Origin: https://notapp.test", "X-API-Key: key").header, map[string]string{allow: ""})
}

func TestABadOptionIsAnErrorThatNamesIt(t *testing.T) {
	for want, o := range map[string]Options{
		"auth.api_keys: a key is empty":    {APIKeys: []string{" "}},
		"auth.jwt: give exactly one":       {JWT: &JWT{}},
		"auth.jwt: secret holds a PEM":     {JWT: &JWT{Secret: string(publicPEM(t, newECKey(t)))}},
		"auth.jwt: public_key: no PEM":     {JWT: &JWT{PublicKey: []byte("text")}},
		"auth.jwt: jwks_url":               {JWT: &JWT{JWKSURL: "issuer.test/keys"}},
		`auth.jwt: algorithm "none"`:       {JWT: &JWT{Secret: secret, Algorithms: []string{"none"}}},
		`auth.jwt: claims: "a b"`:          {JWT: &JWT{Secret: secret, Claims: map[string]string{"sub": "a b"}}},
		"rate_limit: requests":             {RateLimit: &RateLimit{}},
		`rate_limit: by: "header"`:         {RateLimit: hourly(1, ByHeader, "")},
		"cors: origins is empty":           {CORS: &CORS{}},
		"cors: browsers refuse":            {CORS: &CORS{Origins: []string{"*"}, Credentials: true}},
		`cors: origin "https://*app.test"`: {CORS: &CORS{Origins: []string{"https://*app.test"}}},
		"request_headers: the value of X":  {RequestHeaders: HeaderRules{Set: map[string]string{"X": "a\r\nb"}}},
		"response_headers: Content-Length": {ResponseHeaders: HeaderRules{Remove: []string{"content-length"}}},
	} {
		if _, err := NewChain(o, newState()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
