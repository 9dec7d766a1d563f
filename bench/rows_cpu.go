//go:build linux

package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"
)

func largeBody() string { return strings.Repeat(smallBody(), 1024) }

func cpuAtMost(limit float64, times string) target {
	return target{figure: cpuPerRequest, limit: limit, times: times}
}

// tunedRows are the common cases, beside every peer.
func tunedRows() []row {
	plain, secure := entrants(setup{}, everyProxy()...), entrants(setup{TLS: true}, everyProxy()...)
	return []row{
		{
			name: "get", title: "GET, 1 KB response", entrants: plain, load: &load{path: "/small"},
			targets: []target{cpuAtMost(0.5, bestGo), cpuAtMost(1.2, nginx)},
		},
		{
			name: "post", title: "POST of 4 KB", entrants: plain, load: &load{path: "/post", post: 4096},
			targets: []target{cpuAtMost(0.5, bestGo)},
		},
		{
			name: "large", title: "GET, 1 MiB response", entrants: plain,
			load:    &load{path: "/large", want: largeBody(), connections: 8},
			targets: []target{cpuAtMost(1.1, haproxy)},
		},
		{
			name: "h2", title: "GET over HTTP/2 and TLS", entrants: secure, load: &load{path: "/small", streams: 1},
			targets: []target{cpuAtMost(1.0/3, bestGo), cpuAtMost(1, nginx)},
		},
	}
}

// untunedRows must cost no more than with the best Go peer.
func untunedRows() []row {
	untuned := func(name, title string, s setup, l load) row {
		return row{name: name, title: title, entrants: entrants(s, withGoPeers()...), load: &l, targets: []target{cpuAtMost(1, bestGo)}}
	}
	waiting := func(name, title string, l load) row {
		l.connections, l.ramp, l.goBackend = 2000, 1500*time.Millisecond, true
		r := untuned(name, title, setup{}, l)
		r.entrants = entrants(setup{}, everyProxy()...)
		return r
	}
	cookies := "Cookie: " + strings.Repeat("c="+smallBody()[:1016]+"; ", 8) + "last=1"
	return []row{
		untuned("tls", "GET over HTTP/1.1 and TLS", setup{TLS: true}, load{path: "/small"}),
		untuned("chunked", "Chunked responses", setup{}, load{path: "/chunked"}),
		untuned("sse", "SSE, ten events a response", setup{}, load{path: "/sse", want: strings.Repeat(event, events), goBackend: true}),
		untuned("close", "A new connection for each request", setup{}, load{path: "/small", headers: []string{"Connection: close"}}),
		untuned("cookies", "8 KB of cookies", setup{}, load{path: "/cookies", headers: []string{cookies}}),
		waiting("slow", "A 100 ms backend, 2,000 connections", load{path: "/slow"}),
		waiting("paced", "2,000 clients that pause for 200 ms between requests", load{path: "/quick", pause: 200 * time.Millisecond}),
		untuned("cores", "GET with both cores", setup{BothCores: true}, load{path: "/small"}),
	}
}

// featureRows put one variant beside the plain gateway, under the same load.
func featureRows() []row {
	// A limit of 0 means that the variant has no target.
	feature := func(name, title string, limit float64, variant entrant, headers ...string) row {
		variant.name = gateway + "-" + name
		r := row{name: name, title: title, entrants: []entrant{{name: gateway}, variant}, load: &load{path: "/small", headers: headers}}
		if limit > 0 {
			r.targets = []target{{of: variant.name, figure: cpuPerRequest, limit: limit, times: gateway}}
		}
		return r
	}
	const secret = "a secret that only this benchmark uses"
	wasm := feature("wasm", "Three nodes: the built-in strategy, and one in Go Wasm", 1.05,
		entrant{setup: setup{NodeCount: 3, Plugin: goPlugin, Pool: usePlugin}})
	shadow := feature("shadow", "Three nodes: the built-in strategy, alone and with a shadow in Go Wasm", 1.1,
		entrant{setup: setup{NodeCount: 3, Plugin: goPlugin, Pool: "strategy: {name: weighted_round_robin, shadow: plugin}"}})
	wasm.entrants[0].setup.NodeCount, shadow.entrants[0].setup.NodeCount = 3, 3
	return []row{
		feature("nolanes", "Lanes off", 0, entrant{setup: setup{Top: "lanes: false"}}),
		wasm,
		shadow,
		feature("filter", "A filter that reads and sets a header", 1.15, entrant{setup: setup{Plugin: headerFilter, Route: useFilter}}, "X-Tenant: a"),
		feature("scale", "1,000 routes and 1,000 nodes", 1.5, entrant{setup: setup{Routes: 1000, NodeCount: 1000}}),
		feature("jwt", "JWT, HS256", 0, entrant{setup: setup{Route: fmt.Sprintf("auth: {jwt: {secret: %q, issuer: bench, audience: bench}}", secret)}},
			"Authorization: Bearer "+token(secret)),
		feature("limit", "Rate limiting", 0, entrant{setup: setup{Route: "rate_limit: {requests: 1000000000, per: 1m}"}}),
		feature("dashboard", "The dashboard open", 0, entrant{dashboard: true}),
	}
}

// token signs a JWT that lasts a day.
func token(secret string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"user","iss":"bench","aud":"bench","exp":%d}`, time.Now().AddDate(0, 0, 1).Unix())
	signed := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(claims)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}
