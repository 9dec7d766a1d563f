package edge

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// HeaderRules change a message's headers. Remove applies before Set.
type HeaderRules struct {
	Set    map[string]string
	Remove []string
}

type headerRules struct {
	// Every request shares the values. They have no spare capacity, so appending
	// to one copies it.
	set    http.Header
	remove []string
}

func (o HeaderRules) names() []string {
	return slices.AppendSeq(slices.Clone(o.Remove), maps.Keys(o.Set))
}

// compile returns nil if there are no rules.
func (o HeaderRules) compile() (*headerRules, error) {
	if len(o.Set)+len(o.Remove) == 0 {
		return nil, nil
	}
	rules := &headerRules{set: http.Header{}}
	for _, name := range o.Remove {
		key, err := headerName(name)
		if err != nil {
			return nil, err
		}
		rules.remove = append(rules.remove, key)
	}
	for name, value := range o.Set {
		key, err := headerName(name)
		switch value = strings.TrimSpace(value); {
		case err != nil:
			return nil, err
		case rules.set[key] != nil:
			return nil, fmt.Errorf("%s is set twice", key)
		case !httpguts.ValidHeaderFieldValue(value), key == "Host" && !httpguts.ValidHostHeader(value):
			return nil, fmt.Errorf("the value of %s holds a character that it cannot carry", key)
		}
		rules.set[key] = []string{value}
	}
	return rules, nil
}

// headerName returns the canonical name of a header that config may touch.
func headerName(name string) (string, error) {
	if !httpguts.ValidHeaderFieldName(name) {
		return "", fmt.Errorf("%q is not a header name", name)
	}
	switch key := http.CanonicalHeaderKey(name); key {
	case "Content-Length", "Transfer-Encoding", "Connection", "Upgrade":
		return "", fmt.Errorf("%s frames the message, and is managed by the gateway", key)
	default:
		return key, nil
	}
}

func (rules *headerRules) apply(h http.Header) {
	for _, name := range rules.remove {
		delete(h, name)
	}
	maps.Copy(h, rules.set)
}

// onRequests also removes a caller's other spellings of each header.
func (rules *headerRules) onRequests() Middleware {
	if rules == nil {
		return nil
	}
	names := slices.AppendSeq(slices.Clone(rules.remove), maps.Keys(rules.set))
	host := rules.set.Get("Host")
	delete(rules.set, "Host")
	return edit(func(r *http.Request) {
		dropHeaders(r.Header, names)
		maps.Copy(r.Header, rules.set)
		if host != "" {
			r.Host = host
		}
	})
}

// onOwnResponses applies the rules before anything is written, so that the
// gateway's own answers have them too.
func (rules *headerRules) onOwnResponses() Middleware {
	if rules == nil {
		return nil
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rules.apply(w.Header())
			next.ServeHTTP(w, r)
		})
	}
}
