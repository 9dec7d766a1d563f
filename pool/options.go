package pool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Options configure a pool. Start from [DefaultOptions]: a zero value means
// zero, as in "no retries" or "no hold".
type Options struct {
	Nodes []NodeSpec

	// Strategy chooses among the candidates. Nil means [WeightedRoundRobin].
	Strategy Strategy
	// Fallback decides when Strategy does not.
	// Nil means [WeightedRoundRobin].
	Fallback Strategy
	// Shadow, if set, is told of each choice.
	Shadow Shadow

	Probes  Probes
	Breaker Breaker
	Retry   Retry
	Hold    Hold
	// Concurrency limits the requests that each node has at a time. The rest wait,
	// within the limits of Hold. Zero means no limit. See also [AutoConcurrency].
	Concurrency int

	// SlowStart is the time over which a node that has joined or returned
	// rises to its full share, whatever the strategy.
	SlowStart time.Duration

	// OnEvent receives the pool's events in order, on a goroutine of its own. If
	// it falls far behind, events are dropped and counted in [Snapshot.EventsDropped].
	OnEvent func(Event)

	// Clock replaces real time in a simulation. Probes and hold always use
	// real time, so a simulation leaves them off. [Pool.Update] ignores it.
	Clock Clock
}

// Probes say how health is measured.
type Probes struct {
	// Live asks whether the node is running. Nil means a TCP connect to its URL.
	Live ProbeFunc
	// Ready asks whether it can do its work. Nil means that live implies ready.
	Ready ProbeFunc
	// Check asks a node that is under suspicion for any response at all. A connect
	// proves little, since a port forwarder and a frozen process both accept one.
	// Nil means that no node is suspected.
	Check ProbeFunc

	LiveInterval, ReadyInterval, Timeout time.Duration
	// HealthyAfter and UnhealthyAfter count the results in a row that turn a
	// probe's verdict.
	HealthyAfter, UnhealthyAfter int

	// Off leaves health UNKNOWN, and makes no checks. Live still runs while requests are held or
	// [Pool.Available] says no, because nothing else would notice the node's return.
	Off bool
}

// ProbeFunc returns nil if the node passes. See also [ErrProbeRefused].
type ProbeFunc func(ctx context.Context, node *Node) error

// AutoConcurrency is an [Options.Concurrency] that the pool finds for itself.
const AutoConcurrency = -1

// Breaker says when failed requests steer others away from a node, and how it
// gets them back.
type Breaker struct {
	// Failures in a row open the breaker, unless the other nodes fail alike. Half
	// as many are enough if the node does clearly worse than they do.
	Failures int
	// Recovery is how long it stays open. Each repeat doubles that, up to a minute.
	Recovery time.Duration
	// HalfOpenRequests is the number of trials that must succeed to close it.
	HalfOpenRequests int
	// InARowOnly does not compare error rates. It suits an ordered chain, whose
	// first node is wanted for as long as it serves most requests.
	InARowOnly bool
	// Reject fails fast: Failures in a row always open the breaker, and a request
	// gets an error when every breaker is open. By default it is sent anyway.
	Reject bool
	// Off keeps every breaker closed.
	Off bool
}

// Retry limits what follows a failed attempt.
type Retry struct {
	// Max is the number of retries. A failed connect spends none.
	Max int
	// Delay times n is the pause before retry n, if it follows a response or a second
	// hang-up, or goes back to a node that was tried.
	Delay time.Duration
	// Budget is the share of recent requests that may be retried after a response or a timeout.
	// As many may be retried after slow hang-ups by nodes that are up. Ten retries a second are always allowed.
	Budget float64
	// Predicate, if set, can overrule a verdict's Next.
	Predicate RetryPredicate
	// Inspect lists statuses below 400 about which the predicate is asked too.
	Inspect []int
	// OncePerNode keeps a request from going back to a node that it has tried,
	// except for one repeat that [SameNode] asks for.
	OncePerNode bool
}

// Unlimited is a [Retry.Max] or a [Retry.Budget] that is never reached.
const Unlimited = math.MaxInt32

// Hold limits how requests wait for a node to come back, or to have room.
type Hold struct {
	// Timeout counts from the start of the outage. Zero turns hold off.
	Timeout time.Duration
	// MaxRequests may wait at once.
	MaxRequests int
}

// Clock is a source of time.
type Clock interface {
	Now() time.Time
	// Sleep returns early, with the context's error, if ctx ends.
	Sleep(ctx context.Context, d time.Duration) error
}

// DefaultOptions returns the gateway's defaults, with no nodes.
func DefaultOptions() Options {
	return Options{
		Probes: Probes{
			LiveInterval:   2 * time.Second,
			ReadyInterval:  15 * time.Second,
			Timeout:        3 * time.Second,
			HealthyAfter:   1,
			UnhealthyAfter: 3,
		},
		Breaker: Breaker{Failures: 5, Recovery: 5 * time.Second, HalfOpenRequests: 3},
		Retry:   Retry{Max: 2, Delay: 100 * time.Millisecond, Budget: 0.2},
		Hold:    Hold{Timeout: 45 * time.Second, MaxRequests: 10000},
	}
}

// Validate reports every fault for which [New] and [Pool.Update] would refuse
// the options.
func (o *Options) Validate() error {
	var errs []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	seen := make(map[string]bool, len(o.Nodes))
	for _, n := range o.Nodes {
		id := n.withDefaults().ID
		require(id != "", "a node needs an id or a URL")
		require(!seen[id], "two nodes have the id %q", id)
		require(n.Weight >= 0, "node %q has a negative weight", id)
		seen[id] = true
	}
	require(min(o.Probes.LiveInterval, o.Probes.ReadyInterval, o.Probes.Timeout) > 0,
		"probe intervals and timeout must be above zero")
	require(min(o.Probes.HealthyAfter, o.Probes.UnhealthyAfter) > 0, "probe thresholds must be at least 1")
	require(min(o.Breaker.Failures, o.Breaker.HalfOpenRequests) > 0, "breaker thresholds must be at least 1")
	require(o.Breaker.Recovery > 0, "the breaker's recovery must be above zero")
	require(o.Retry.Max >= 0 && o.Retry.Delay >= 0 && o.Retry.Budget >= 0, "retry limits must not be negative")
	require(o.Concurrency >= AutoConcurrency, "concurrency must not be negative")
	return errors.Join(errs...)
}

type realClock struct{}

func (realClock) Now() time.Time { return time.Now() }

func (realClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
