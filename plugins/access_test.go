package plugins

import (
	"fmt"
	"testing"

	"example.com/poolgate/pool"
)

func TestCredentialsAreHiddenUnlessAllowed(t *testing.T) {
	visible := func(name string, allowed ...string) bool {
		a := newAccess(allowed)
		request, _ := a.judge(pool.FieldHeader, []byte(name))
		response, _ := a.judge(pool.FieldResponseHeader, []byte(name))
		return request.allowed || response.allowed
	}
	for _, name := range []string{
		"authorization", "Proxy-Authorization", "COOKIE", "Set-Cookie", "X-API-Key", "Api-Key", "apikey", "x_api_key",
		"X-Goog-Api-Key", "X-Auth-Token", "X-Amz-Security-Token", "Ocp-Apim-Subscription-Key", "Sec-WebSocket-Protocol",
	} {
		if visible(name) || visible(name, "X-Other") || !visible(name, name) {
			t.Errorf("%s should be visible only if it is allowed", name)
		}
	}
	for _, name := range []string{"X-Tenant", "Idempotency-Key", "X-Shard-Key", "X-RateLimit-Remaining-Tokens", "Retry-After"} {
		if !visible(name) {
			t.Errorf("%s is hidden", name)
		}
	}
	for _, name := range []string{"X-Auth-Token ", "X-Client-\u017fecret"} {
		if visible(name) {
			t.Errorf("%q is visible", name)
		}
	}
}

func TestRememberedNamesAreBounded(t *testing.T) {
	a := newAccess(nil)
	for i := range 3 * maxRememberedNames {
		a.judge(pool.FieldHeader, fmt.Append(nil, "X-", i))
	}
	if len(a.headers) > maxRememberedNames {
		t.Errorf("%d names", len(a.headers))
	}
}
