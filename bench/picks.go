//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// pickTargets apply to picks among 3 nodes.
func pickTargets() []target {
	return []target{
		{of: "pool *=3", figure: "ns/op", limit: 100},
		{of: "plugins *=3", figure: "ns/op", limit: 400},
		{of: "*=3", figure: "allocs/op"},
	}
}

// picks runs the Go benchmarks of the source tree, whatever -gateway names.
func picks(ctx context.Context, b *bench) (results []result) {
	for _, pkg := range []string{"pool", "plugins"} {
		out, err := command(ctx, b.root, "go", "test", "-run=^$", "-bench=^BenchmarkPick", "-benchmem", "-benchtime=200ms", "-cpu=1", "./"+pkg)
		found := parseBenchmarks(pkg, out)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("./%s has no BenchmarkPick", pkg)
		}
		if err != nil {
			found = []result{{name: pkg, err: err}}
		}
		results = append(results, found...)
	}
	return results
}

// parseBenchmarks reads lines of a name, a count, and pairs of a value and its unit.
func parseBenchmarks(pkg, out string) (results []result) {
	for line := range strings.Lines(out) {
		rest, ok := strings.CutPrefix(line, "Benchmark")
		fields := strings.Fields(rest)
		if !ok || len(fields) < 4 {
			continue
		}
		r := result{name: pkg + " " + strings.ReplaceAll(fields[0], "/", " ")}
		for i := 2; i+1 < len(fields); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				r.figures = append(r.figures, figure{fields[i+1], value})
			}
		}
		results = append(results, r)
	}
	return results
}
