//go:build linux

package main

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
)

func cpu(name string, value float64) result {
	return result{name: name, figures: figures{{cpuPerRequest, value}}}
}

func TestVerdictNeverFlatters(t *testing.T) {
	peers := []result{cpu(nginx, 1), cpu(traefikFast, 50), cpu(traefik, 70), cpu(caddy, 100)}
	for name, c := range map[string]struct {
		own   result
		peers []result
		want  string
	}{
		"at the limit":          {cpu(gateway, 25), peers, "met"},
		"over the best peer's":  {cpu(gateway, 26), peers, "**missed**"},
		"not a number":          {cpu(gateway, math.NaN()), peers, "**missed**"},
		"an error":              {result{name: gateway, err: errors.New("3 errors")}, peers, "**missed**"},
		"a missing load tool":   {result{name: gateway, err: missingError("wrk")}, peers, "not measured"},
		"no Go peer":            {cpu(gateway, 1), peers[:1], "not measured"},
		"only the slower peers": {cpu(gateway, 30), peers[2:], "met, but not every Go peer ran"},
	} {
		t.Run(name, func(t *testing.T) {
			lines := judge(row{targets: []target{cpuAtMost(0.5, bestGo)}}, append([]result{c.own}, c.peers...))
			if len(lines) != 1 || lines[0][3] != c.want {
				t.Errorf("got %q, want the verdict %q", lines, c.want)
			}
		})
	}
}

func TestTableHasRatiosAndGivesErrorsNoFigures(t *testing.T) {
	var out bytes.Buffer
	r := row{name: "get", title: "GET", entrants: entrants(setup{}, gateway, nginx, caddy)}
	writeResults(&out, r, []result{cpu(gateway, 20), cpu(nginx, 16), {name: caddy, err: errors.New("3\nerrors")}})
	want := strings.Join([]string{
		"## GET (`get`)",
		"",
		"|         | CPU µs/request | CPU ÷ nginx |",
		"| ------- | -------------- | ----------- |",
		"| gateway | 20             | 1.25        |",
		"| nginx   | 16             | 1           |",
		"",
		"- **caddy has no figures:** 3 errors",
		"\n",
	}, "\n")
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
