//go:build linux

package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// pickTargets apply to picks among a few nodes.
func pickTargets() []target {
	return []target{
		{of: "pool *", figure: "ns/op", limit: 100},
		{of: "plugins *", figure: "ns/op", limit: 400},
		{of: "pool *", figure: "allocs/op"},
		{of: "plugins *", figure: "allocs/op"},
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
			found = []result{{name: pkg + " benchmarks", err: err}}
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
		// A number of two digits or more in a name is a count of nodes.
		if regexp.MustCompile(`\d\d`).MatchString(r.name) {
			r.name = "many nodes: " + r.name
		}
		for i := 2; i+1 < len(fields); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				r.figures = append(r.figures, figure{fields[i+1], value})
			}
		}
		results = append(results, r)
	}
	return results
}
