package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Position says where a value was given.
type Position struct {
	// File is a file's name, or that of a flag or an environment variable.
	File string
	// Line counts from 1. It is 0 outside a file.
	Line int
	// Key is the way to the value, as in pools.default.nodes[0].url.
	Key string
}

func (p Position) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
	}
	if p.Key != "" {
		s += ": " + p.Key
	}
	return s
}

// Faultf returns a fault at p.
func (p Position) Faultf(format string, args ...any) Fault {
	return Fault{At: p, Message: fmt.Sprintf(format, args...)}
}

// Fault is one thing wrong with a config.
type Fault struct {
	At      Position
	Message string
}

func (f Fault) Error() string { return f.At.String() + ": " + f.Message }

// Faults is the error of [Load]. It prints one fault on each line.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.Error()
	}
	return strings.Join(lines, "\n")
}

// Missing returns the fault for a reference to a plugin that is not in dir.
// The nearest of the known names is suggested.
func (r *PluginRef) Missing(dir string, known []string) Fault {
	return r.At.Faultf("no plugin %q in %s%s", r.Name, dir, suggest(r.Name, known))
}

// Missing is like [PluginRef.Missing], and may suggest a built-in strategy too.
func (s *Strategy) Missing(dir string, known []string) Fault {
	return s.PluginRef.Missing(dir, slices.Concat(builtins(), known))
}

func builtins() []string {
	return []string{WeightedRoundRobin, LeastConnections, Latency, Ordered, Hash}
}

// suggest returns the end of a message about a name that is not among the valid
// ones: the nearest if it is a likely slip, or else what there is to choose from.
func suggest(name string, valid []string) string {
	const longest, listed = 64, 16
	if len(valid) == 0 {
		return ""
	}
	name = strings.ToLower(name[:min(len(name), longest)])
	nearest, least := "", 0
	for i, v := range valid {
		d := levenshtein.ComputeDistance(name, strings.ToLower(v[:min(len(v), longest)]))
		if i == 0 || d < least {
			nearest, least = v, d
		}
	}
	if least <= max(2, len(name)/3) || len(valid) > listed {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return "; choose from " + strings.Join(valid, ", ")
}
