package main

import (
	"testing"

	"example.com/poolgate/wasm-sdk/go/poolgate"
)

func TestTheBusiestNodeIsNeverPicked(t *testing.T) {
	nodes := []poolgate.Node{{Weight: 100, InFlight: 2}, {Weight: 100, InFlight: 5}, {Weight: 400, InFlight: 12}}
	var req poolgate.Request
	for range 1000 {
		if pick(&req, nodes) == 1 {
			t.Fatal("picked the node with the most in flight for its weight")
		}
	}
}

func TestIdleNodesShareEvenly(t *testing.T) {
	for count := 1; count <= 5; count++ {
		nodes, picks := make([]poolgate.Node, count), make([]int, count)
		for i := range nodes {
			nodes[i].Weight = 100
		}
		var req poolgate.Request
		for range 1000 * count {
			picks[pick(&req, nodes)]++
		}
		for i, got := range picks {
			if got < 900 || got > 1100 {
				t.Errorf("node %d of %d got %d picks, want about 1000", i, count, got)
			}
		}
	}
}

// meanWait sends a request in each tick to four nodes that serve one at a time.
// The first needs 5 ticks for a request, and the others 2.
func meanWait(strategy func(*poolgate.Request, []poolgate.Node) int) float64 {
	const requests = 2000
	service := []int{5, 2, 2, 2}
	nodes, freeAt := make([]poolgate.Node, len(service)), make([]int, len(service))
	var req poolgate.Request
	total := 0
	for now := range requests {
		for i := range nodes {
			backlog := max(freeAt[i]-now, 0)
			nodes[i] = poolgate.Node{Weight: 100, InFlight: int32((backlog + service[i] - 1) / service[i])}
		}
		i := strategy(&req, nodes)
		freeAt[i] = max(freeAt[i], now) + service[i]
		total += freeAt[i] - now
	}
	return float64(total) / requests
}

func TestASlowNodeBuildsNoQueue(t *testing.T) {
	turn := 0
	roundRobin := meanWait(func(_ *poolgate.Request, nodes []poolgate.Node) int {
		turn++
		return turn % len(nodes)
	})
	if p2c := meanWait(pick); p2c > 4 || roundRobin < 60 {
		t.Errorf("a request takes %.1f ticks with p2c and %.1f with round robin, want under 4 and over 60", p2c, roundRobin)
	}
}
