// Command spin is a faulty strategy plugin: it never returns for the path /spin.
package main

import "example.com/poolgate/wasm-sdk/go/poolgate"

func init() { poolgate.Strategy(pick) }

func pick(req *poolgate.Request, _ []poolgate.Node) int {
	for spin, turns := req.Path() == "/spin", 0; spin; {
		turns++
	}
	return 0
}

func main() {}
