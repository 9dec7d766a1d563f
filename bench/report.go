//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// bestGo stands for whichever Go peer has the lowest figure.
const bestGo = "best Go peer"

// A target bounds one figure.
type target struct {
	of      string // a pattern of results' names; empty means the plain gateway
	figure  string
	limit   float64
	times   string // if set, the limit is a multiple of this entrant's figure
	atLeast bool
}

func (t target) String() string {
	bound := "at most"
	if t.atLeast {
		bound = "at least"
	}
	text := fmt.Sprintf("%s: %s %.3g", t.figure, bound, t.limit)
	if t.times != "" {
		text += " × " + t.times
	}
	return text
}

// judge gives a line for each target and each result that it applies to.
func judge(r row, results []result) [][]string {
	var lines [][]string
	for _, t := range r.targets {
		for _, res := range results {
			if ok, _ := path.Match(cmp.Or(t.of, gateway), res.name); !ok {
				continue
			}
			name := r.name
			if res.name != gateway {
				name += ", " + res.name
			}
			measured, verdict := t.verdict(res, results)
			lines = append(lines, []string{name, t.String(), measured, verdict})
		}
	}
	return lines
}

func (t target) verdict(res result, results []result) (measured, verdict string) {
	if res.broken() {
		return "error", "**missed**"
	}
	value, ok := res.figures.get(t.figure)
	unit := ""
	if ok && t.times != "" {
		var base float64
		base, ok = reference(results, t.times, t.figure)
		value, unit = value/base, " ×"
	}
	if !ok {
		return "", "not measured"
	}
	measured = number(value) + unit
	if met := t.atLeast && value >= t.limit || !t.atLeast && value <= t.limit; !met {
		return measured, "**missed**"
	}
	for _, peer := range goPeers() {
		if _, ok := reference(results, peer, t.figure); !ok && t.times == bestGo {
			return measured, "met, but not every Go peer ran"
		}
	}
	return measured, "met"
}

// reference finds the figure of the named entrant, or of bestGo.
func reference(results []result, name, figure string) (float64, bool) {
	best := math.Inf(1)
	for _, r := range results {
		value, ok := r.figures.get(figure)
		if ok && (r.name == name || name == bestGo && slices.Contains(goPeers(), r.name)) {
			best = min(best, value)
		}
	}
	return best, !math.IsInf(best, 1)
}

// writeResults prints a row's table. Ratios compare CPU for a request.
func writeResults(w io.Writer, r row, results []result) {
	var columns, bases []string
	for _, res := range results {
		for _, f := range res.figures {
			if !slices.Contains(columns, f.name) {
				columns = append(columns, f.name)
			}
		}
	}
	candidates := []string{nginx, haproxy, bestGo}
	if slices.ContainsFunc(r.entrants, func(e entrant) bool { return e.isGateway() && e.name != gateway }) {
		candidates = append(candidates, gateway)
	}
	head := append([]string{""}, columns...)
	for _, name := range candidates {
		if _, ok := reference(results, name, cpuPerRequest); ok {
			bases, head = append(bases, name), append(head, "CPU ÷ "+name)
		}
	}

	var lines [][]string
	var notes []string
	for _, res := range results {
		if res.err != nil {
			notes = append(notes, fmt.Sprintf("- **%s has no figures:** %s\n", res.name, strings.Join(strings.Fields(res.err.Error()), " ")))
			continue
		}
		line := []string{res.name}
		cell := func(column string, over float64) {
			text := ""
			if value, ok := res.figures.get(column); ok {
				text = number(value / over)
			}
			line = append(line, text)
		}
		for _, column := range columns {
			cell(column, 1)
		}
		for _, name := range bases {
			base, _ := reference(results, name, cpuPerRequest)
			cell(cpuPerRequest, base)
		}
		lines = append(lines, line)
	}
	fmt.Fprintf(w, "## %s (`%s`)\n\n", r.title, r.name)
	writeTable(w, head, lines)
	if len(notes) > 0 {
		fmt.Fprintln(w, strings.Join(notes, ""))
	}
}

func listRows(w io.Writer, rows []row) {
	var lines [][]string
	for _, r := range rows {
		var names []string
		for _, e := range r.entrants {
			names = append(names, e.name)
		}
		lines = append(lines, []string{r.group, r.name, r.title, strings.Join(names, ",")})
	}
	writeTable(w, []string{"Group", "Row", "Work", "Proxies"}, lines)
}

// number keeps about three significant digits.
func number(v float64) string {
	decimals := 2
	switch size := math.Abs(v); {
	case size >= 100 || v == math.Trunc(v):
		decimals = 0
	case size >= 10:
		decimals = 1
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// writeTable prints Markdown, padded so that it also reads well in a terminal.
func writeTable(w io.Writer, head []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	rule := make([]string, len(head))
	all := slices.Concat([][]string{head, rule}, lines)
	for i := range rule {
		width := 3
		for _, line := range all {
			width = max(width, utf8.RuneCountInString(line[i]))
		}
		rule[i] = strings.Repeat("-", width)
	}
	for _, line := range all {
		for i, cell := range line {
			fmt.Fprintf(w, "| %-*s ", len(rule[i]), cell)
		}
		fmt.Fprintln(w, "|")
	}
	fmt.Fprintln(w)
}
