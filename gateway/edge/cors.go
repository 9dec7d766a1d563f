package edge

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/cors"
)

// CORS says which other origins' pages may call a route.
type CORS struct {
	Origins     []string // "https://app.example.com", "https://*.example.com" or "*"
	Methods     []string // by default GET, HEAD, POST, PUT, PATCH and DELETE
	Headers     []string // that a page may send; by default any
	Expose      []string // that a page may read
	Credentials bool
	MaxAge      time.Duration
}

func (o *CORS) middleware() (Middleware, error) {
	if o == nil {
		return nil, nil
	}
	origins, err := o.origins()
	if err != nil {
		return nil, err
	}
	options := cors.Options{
		AllowedOrigins: origins, AllowedMethods: o.Methods, AllowedHeaders: slices.Clone(o.Headers),
		ExposedHeaders: o.Expose, AllowCredentials: o.Credentials, MaxAge: int(o.MaxAge.Seconds()),
	}
	if len(o.Methods) == 0 {
		options.AllowedMethods = []string{
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		}
	}
	if len(o.Headers) == 0 {
		options.AllowedHeaders = []string{"*"}
	}
	policy := cors.New(options)
	return func(next http.Handler) http.Handler {
		return policy.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			markOwnCORS(w.Header())
			next.ServeHTTP(w, r)
		}))
	}, nil
}

func (o *CORS) origins() ([]string, error) {
	if len(o.Origins) == 0 {
		return nil, errors.New(`origins is empty; list them, or give "*" for any`)
	}
	var origins []string
	for _, origin := range o.Origins {
		origin = strings.TrimSuffix(origin, "/")
		scheme, host, _ := strings.Cut(origin, "://")
		// A star anywhere else would admit other people's domains, as
		// https://*example.com does https://evilexample.com.
		host = strings.TrimSuffix(strings.TrimPrefix(host, "*."), ":*")
		switch {
		case origin == "*" && o.Credentials:
			return nil, errors.New(`browsers refuse credentials with the origin "*"; list the origins`)
		case origin != "*" && (scheme == "" || host == "" || strings.ContainsAny(scheme+host, "*/ ,") || strings.Count(origin, "*") > 1):
			return nil, fmt.Errorf("origin %q: want the form https://app.example.com or https://*.example.com", origin)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

// markOwnCORS files our headers under lower-case names, which mean the same on
// the wire. That tells them from a node's once both are in one map.
func markOwnCORS(h http.Header) {
	for _, name := range [...][2]string{
		{"Access-Control-Allow-Origin", "access-control-allow-origin"},
		{"Access-Control-Allow-Credentials", "access-control-allow-credentials"},
		{"Access-Control-Expose-Headers", "access-control-expose-headers"},
	} {
		if values, ok := h[name[0]]; ok {
			h[name[1]] = values
			delete(h, name[0])
		}
	}
}

// dropNodeCORS leaves the route's policy as the only one: a browser refuses two
// allowed origins, and a node's "*" would admit an origin that the route does not.
func dropNodeCORS(h http.Header) {
	for name := range h {
		if strings.HasPrefix(name, "Access-Control-") {
			delete(h, name)
		}
	}
}
