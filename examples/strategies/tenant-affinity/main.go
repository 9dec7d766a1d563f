// Command tenant-affinity is a strategy plugin: it keeps each tenant on one
// node, until that node has much more than its share of the requests in flight.
//
// Every tenant ranks the nodes in an order of its own (rendezvous hashing), and
// takes the first that is under its bound. So a busy tenant overflows to the
// same few nodes each time, and gateways agree with no shared state.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"

	"example.com/poolgate/wasm-sdk/go/poolgate"
)

var (
	header, claim string
	// A node is full at factor times its share of the load, plus slack requests.
	// Without slack, chance alone would move tenants while the pool is quiet.
	factor, slack float64
)

func init() {
	poolgate.Configure(configure)
	poolgate.Strategy(pick)
}

func configure(config []byte) error {
	// A json.Number may be quoted, as it is when it comes from a ${VAR}.
	settings := struct {
		Header, Claim string
		Factor, Slack json.Number
	}{Factor: "1.25", Slack: "4"}
	decoder := json.NewDecoder(bytes.NewReader(config))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&settings); err != nil {
		return err
	}
	header, claim = cmp.Or(settings.Header, "X-Tenant"), settings.Claim
	factor, _ = settings.Factor.Float64() // the decoder has checked both
	slack, _ = settings.Slack.Float64()
	switch {
	case settings.Header != "" && claim != "":
		return errors.New("give header or claim, not both")
	case factor < 1 || slack < 0:
		return errors.New("factor must be at least 1, and slack at least 0")
	}
	return nil
}

func pick(req *poolgate.Request, nodes []poolgate.Node) int {
	tenant := req.Header(header)
	if claim != "" {
		tenant = req.Claim(claim)
	}
	if tenant == "" {
		return poolgate.Fallback
	}
	inFlight, weight := 1.0, 0.0 // this request counts, so some node is under its bound
	for i := range nodes {
		inFlight += float64(nodes[i].InFlight)
		weight += float64(nodes[i].Weight)
	}
	key := hash(0, tenant)
	best, bestRank := poolgate.Fallback, math.Inf(-1)
	for i := range nodes {
		n := &nodes[i]
		if float64(n.InFlight) >= factor*inFlight*float64(n.Weight)/weight+slack {
			continue
		}
		// Ranked so, a node comes first for a share of tenants that matches its weight.
		if rank := math.Log(float64(hash(key, n.ID()))/(1<<64)) / float64(n.Weight); rank > bestRank {
			best, bestRank = i, rank
		}
	}
	return best
}

// hash is FNV-1a, with a last round that spreads similar ids apart.
func hash(seed uint64, text string) uint64 {
	h := seed ^ 0xcbf29ce484222325
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 0x100000001b3
	}
	h = (h ^ h>>32) * 0xbf58476d1ce4e5b9
	return h ^ h>>29
}

func main() {}
