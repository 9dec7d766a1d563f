// Command p2c is a strategy plugin: it draws two nodes at random and takes the
// one with fewer requests in flight for its weight.
package main

import "example.com/poolgate/wasm-sdk/go/poolgate"

func init() { poolgate.Strategy(pick) }

func pick(req *poolgate.Request, nodes []poolgate.Node) int {
	a := req.IntN(len(nodes))
	b := (a + 1 + req.IntN(len(nodes)-1)) % len(nodes)
	if load(&nodes[b]) < load(&nodes[a]) {
		return b
	}
	return a
}

func load(n *poolgate.Node) float64 { return float64(n.InFlight) / float64(n.Weight) }

func main() {}
