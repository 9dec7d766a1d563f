package simulate

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"example.com/poolgate/plugins"
)

// Report is the outcome of a simulation.
type Report struct {
	Plugin  string       `json:"plugin"`
	Kind    plugins.Kind `json:"kind"`
	Config  string       `json:"config,omitempty"`
	Headers []string     `json:"headers"`
	// AffinityHeader is the first header whose value varies, if any does.
	AffinityHeader string     `json:"affinity_header,omitempty"`
	Seed           uint64     `json:"seed"`
	Seconds        int        `json:"seconds"`
	Scenarios      []Scenario `json:"scenarios"`
}

// Scenario is one cluster, and how each contender did on it.
type Scenario struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Nodes       []Node `json:"nodes"`
	// Results has the plugin's first.
	Results []Result `json:"results"`
}

// Node describes a simulated node.
type Node struct {
	ID      string            `json:"id"`
	Workers int               `json:"workers"`
	Weight  int               `json:"weight"`
	Labels  map[string]string `json:"labels"`
}

// Result is how one contender did. Latencies are in milliseconds, include
// retries, and are of the requests that succeeded, so failing fast earns nothing.
type Result struct {
	Name     string  `json:"name"`
	Requests int     `json:"requests"`
	Errors   int     `json:"errors"`
	Retries  int     `json:"retries"`
	P50      float64 `json:"p50_ms"`
	P99      float64 `json:"p99_ms"`
	// Shares are of all attempts, in the order of the scenario's nodes.
	Shares []float64 `json:"shares"`
	// Affinity is the share of requests that went first to the node that is the
	// most usual for their value of [Report.AffinityHeader].
	Affinity float64 `json:"affinity,omitempty"`
	// P99BySecond is zero for a second in which nothing succeeded.
	P99BySecond []float64 `json:"p99_ms_by_second"`
}

// ErrorRate is the share of requests that failed.
func (r Result) ErrorRate() float64 { return share(r.Errors, r.Requests) }

// String is the report for a terminal.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "The %s %s, for %d simulated seconds on each cluster, with seed %d.\n", r.Kind, r.Plugin, r.Seconds, r.Seed)
	text.WriteString("Latency is of the requests that succeeded. Under each node is its share of attempts.\n")
	if r.AffinityHeader != "" {
		fmt.Fprintf(&text, "Affinity is the share of requests that went to the usual node for their %s.\n", r.AffinityHeader)
	}
	for _, s := range r.Scenarios {
		fmt.Fprintf(&text, "\n%s: %s\n", s.Name, s.Description)
		r.writeTable(&text, s)
	}
	return text.String()
}

func (r *Report) writeTable(text *strings.Builder, s Scenario) {
	table := tabwriter.NewWriter(text, 7, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name, figures, affinity string, shares []string) {
		if r.AffinityHeader != "" {
			figures += "\t" + affinity
		}
		// The padding keeps names to the left in a table that aligns to the right.
		fmt.Fprintf(table, "%-*s\t%s\t%s\t\n", max(len(r.Plugin), 20), name, figures, strings.Join(shares, "\t"))
	}
	var ids []string
	for _, n := range s.Nodes {
		ids = append(ids, n.ID)
	}
	row("", "p50 ms\tp99 ms\terrors\tretries", "affinity", ids)
	for _, result := range s.Results {
		var shares []string
		for _, share := range result.Shares {
			shares = append(shares, percent(share, 0))
		}
		figures := fmt.Sprintf("%.1f\t%.1f\t%s\t%d", result.P50, result.P99, percent(result.ErrorRate(), 2), result.Retries)
		row(result.Name, figures, percent(result.Affinity, 0), shares)
	}
	_ = table.Flush() // a Builder takes every write
}

func percent(share float64, decimals int) string { return fmt.Sprintf("%.*f%%", decimals, 100*share) }
