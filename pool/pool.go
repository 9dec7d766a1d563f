package pool

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// ErrNoSuchNode is returned for an id that the pool does not have.
var ErrNoSuchNode = errors.New("no such node")

// Pool is a set of nodes and all that is known about them. It is safe for
// concurrent use.
type Pool struct {
	name    string
	clock   Clock
	wakeRun chan struct{}

	mu      sync.Mutex
	opts    *Options // replaced, never modified
	nodes   []*Node  // likewise
	view    view
	chooser chooser
	budget  budget
	hold    hold
	// reached is set once a probe or a request has got through to any node.
	reached        bool
	probePathWrong bool
	lastResortBusy bool

	arrivals, retries, exhausted uint64

	events     []Event
	delivering bool
}

// New returns a pool that can take requests at once. Probes and hold need
// [Pool.Run] as well.
func New(name string, opts Options) (*Pool, error) {
	p := &Pool{name: name, clock: opts.Clock, wakeRun: make(chan struct{}, 1)}
	if p.clock == nil {
		p.clock = realClock{}
	}
	// Seeded from the clock, so that a simulation repeats exactly.
	p.chooser.random.Seed(uint64(p.clock.Now().UnixNano()), hashString(name))
	if err := p.Update(opts); err != nil {
		return nil, err
	}
	return p, nil
}

// Name returns the name given to [New].
func (p *Pool) Name() string { return p.name }

// Update replaces the options, or changes nothing if they are not valid. A node
// with the same id and URL keeps its health, breaker, counters and drain mark.
// Attempts on a removed node finish, and waiters go on under the new options.
func (p *Pool) Update(opts Options) error {
	if err := opts.Validate(); err != nil {
		return fmt.Errorf("pool %q: %w", p.name, err)
	}
	if opts.Fallback == nil {
		opts.Fallback = WeightedRoundRobin()
	}
	if opts.Strategy == nil {
		opts.Strategy = opts.Fallback
	}
	now := p.clock.Now()
	p.mu.Lock()
	defer p.unlock()

	previous := make(map[[2]string]*record, len(p.nodes))
	for _, n := range p.nodes {
		previous[[2]string{n.ID, n.URL}] = n.record
		n.removed = true
	}
	p.opts, p.nodes = &opts, make([]*Node, len(opts.Nodes))
	for i, spec := range opts.Nodes {
		n := &Node{NodeSpec: spec.withDefaults()}
		if n.record = previous[[2]string{n.ID, n.URL}]; n.record == nil {
			n.record = newRecord(n.ID, now)
			if len(previous) > 0 {
				n.state.rampSince = now
			}
		}
		n.removed = false
		if opts.Probes.Off {
			p.transition(n, &input{kind: probesTurnedOff}, now, "probes are off")
		}
		p.nodes[i] = n
	}
	p.refresh(now)
	nudge(p.wakeRun)
	return nil
}

// Drain stops new requests to a node. Those in flight finish.
func (p *Pool) Drain(id string) error { return p.command(id, drained, "drained by an operator") }

// Enable undoes [Pool.Drain].
func (p *Pool) Enable(id string) error { return p.command(id, enabled, "enabled by an operator") }

func (p *Pool) command(id string, kind inputKind, cause string) error {
	return p.withNode(id, func(n *Node, now time.Time) {
		if p.transition(n, &input{kind: kind}, now, cause) {
			p.refresh(now)
		}
	})
}

// Report applies a verdict that was reached elsewhere to a node's breaker, as
// when two pools share a backend. It counts no request.
func (p *Pool) Report(id string, v Verdict) error {
	return p.withNode(id, func(n *Node, now time.Time) {
		in := input{kind: attemptEnded, ticket: n.state.ticket(now), verdict: &v}
		in.ticket.trial = n.state.circuit == HalfOpen
		if p.transition(n, &in, now, "") {
			p.refresh(now)
		}
	})
}

func (p *Pool) withNode(id string, f func(*Node, time.Time)) error {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.unlock()
	i := slices.IndexFunc(p.nodes, func(n *Node) bool { return n.ID == id })
	if i < 0 {
		return fmt.Errorf("pool %q: %w: %q", p.name, ErrNoSuchNode, id)
	}
	f(p.nodes[i], now)
	return nil
}

// outline is the part of a node's state that decides where requests go.
type outline struct {
	health                           Health
	circuit                          Circuit
	draining, away, warming, limping bool
	resting                          bool
	slots                            int
}

func (s *state) outline() outline {
	o := outline{
		health: s.health(), circuit: s.circuit, draining: s.draining, away: s.away,
		warming: !s.liveAgainAt.IsZero(), limping: s.limping(), resting: !s.restUntil.IsZero(),
	}
	if s.circuit == HalfOpen {
		o.slots = s.run + len(s.trials)
	}
	return o
}

// transition feeds an input to a node and announces what changed. If it returns
// true the caller must refresh the view. A verdict supplies its own cause.
func (p *Pool) transition(n *Node, in *input, now time.Time, cause string) bool {
	before := n.state.outline()
	n.state.apply(in, now, p.opts)
	after := n.state.outline()
	if before == after || n.removed {
		return false
	}
	n.health.Store(uint32(after.health))
	if in.verdict != nil {
		cause = in.verdict.Cause()
	}
	note := func(reason string) { n.reason, n.since = reason, now }
	announce := func(kind EventType, from, to, reason string) {
		note(reason)
		p.emit(now, Event{Type: kind, Node: n.ID, From: from, To: to, Cause: reason})
	}
	if after.away && !before.away {
		note(cause)
	}
	if before.health != after.health {
		announce(HealthChanged, before.health.String(), after.health.String(), cause)
	}
	if before.circuit != after.circuit {
		announce(CircuitChanged, before.circuit.String(), after.circuit.String(),
			p.circuitCause(n, before.circuit, in, cause))
	}
	if before.draining != after.draining {
		names := map[bool]string{false: "ENABLED", true: "DRAINING"}
		announce(DrainChanged, names[before.draining], names[after.draining], cause)
	}
	if after.resting && !before.resting {
		announce(NodeResting, "", n.state.restUntil.UTC().Format(time.RFC3339), cause)
	}
	if after == (outline{health: Healthy}) || after == (outline{health: Unknown}) {
		note("")
	}
	return true
}

func (p *Pool) circuitCause(n *Node, from Circuit, in *input, cause string) string {
	switch to := n.state.circuit; {
	case to == Open && from == Closed:
		return fmt.Sprintf("%d failures in a row, the last: %s", p.opts.Breaker.Failures, cause)
	case to == Open:
		return "a trial failed: " + cause
	case in.kind == timePassed:
		return "on trial after: " + n.reason
	case in.kind == attemptEnded:
		return "trials succeeded"
	}
	return cause
}

// chooser is the built-in strategies' share of a pool's state.
type chooser struct {
	traffic  traffic
	rotation int
	random   rand.PCG
}
