package edge

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const apiKeyHeader = "X-Api-Key"

var errBadKey = errors.New("a key is empty or holds a control character")

// apiKeys holds digests, so the time that a look-up takes says nothing of how
// much of a key was right, and does not grow with their number.
type apiKeys map[[sha256.Size]byte]bool

// newAPIKeys trims each key: HTTP drops the space around a header's value, and
// a secret read from a file often ends in a newline.
func newAPIKeys(keys []string) (apiKeys, error) {
	set := apiKeys{}
	for _, key := range keys {
		if key = strings.TrimSpace(key); key == "" || !httpguts.ValidHeaderFieldValue(key) {
			return nil, errBadKey
		}
		set[sha256.Sum256([]byte(key))] = true
	}
	return set, nil
}

func (k apiKeys) has(key string) bool {
	var buffer [256]byte // keeps a usual key off the heap
	return key != "" && len(k) > 0 && k[sha256.Sum256(append(buffer[:0], key...))]
}

// presented returns the valid key that the request carries, or "".
func (k apiKeys) presented(r *http.Request) string {
	for _, key := range [...]string{sole(r.Header, apiKeyHeader), bearer(r.Header)} {
		if k.has(key) {
			return key
		}
	}
	return ""
}

// drop removes the headers that carry one of the keys. The other header may hold
// the caller's credential for the node, and stays.
func (k apiKeys) drop(r *http.Request) {
	if k.has(sole(r.Header, apiKeyHeader)) {
		delete(r.Header, apiKeyHeader)
	}
	if k.has(bearer(r.Header)) {
		delete(r.Header, "Authorization")
	}
}

// sole returns a header's value, or "" if it has several: we could check one
// while the node reads another.
func sole(h http.Header, name string) string {
	if values := h[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}

func bearer(h http.Header) string {
	scheme, token, _ := strings.Cut(sole(h, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func sendPoolKey(key string) (Middleware, error) {
	if key == "" {
		return nil, nil
	}
	if _, err := newAPIKeys([]string{key}); err != nil {
		return nil, err
	}
	rules, err := HeaderRules{Set: map[string]string{apiKeyHeader: key}}.compile()
	return rules.onRequests(), err
}
