package pool

import "time"

// Snapshot is a pool's state and counters at one moment.
type Snapshot struct {
	Name     string
	Strategy string
	// Available is as [Pool.Available].
	Available bool
	// Held requests are waiting now, for a node or for room on one.
	Held int
	// Totals since New: requests, attempts after the first, requests that
	// wanted a retry and got none, and requests that waited.
	Requests, Retries, Exhausted, HeldTotal uint64
	// Hedges counts the second attempts that raced a slow first one.
	Hedges uint64
	// EventsDropped counts the events that [Options.OnEvent] was too slow for.
	EventsDropped uint64

	Nodes []NodeSnapshot
	// Removed are the nodes that an update dropped, and that still have requests.
	Removed []NodeSnapshot
}

// NodeSnapshot is one node's part of a [Snapshot].
type NodeSnapshot struct {
	NodeSpec
	Health   Health
	Circuit  Circuit
	Draining bool
	// Unreachable is true from a failed connect or check until the node is back.
	Unreachable bool
	// Suspected means that a check is under way, and Frozen that it has had no response.
	Suspected, Frozen bool
	// Warming means that it has yet to pass the ready probe.
	Warming bool
	// Failing means that a fifth or more of its latest attempts failed, the last of
	// them within a minute. It gets requests unless its breaker opens.
	Failing bool
	// LastFailure is the cause of its latest failed attempt.
	LastFailure string
	// ProbeRefusal is its last live probe's error, if that wraps [ErrProbeRefused].
	ProbeRefusal error
	// Limit is the most requests that it is sent at a time, or zero for any number.
	Limit       int
	LimitReason string
	// RestsUntil is zero unless a verdict has rested the node.
	RestsUntil time.Time
	// Reason explains any state but full service. Since is when it began.
	Reason string
	Since  time.Time

	Active int
	// Requests counts attempts, and Failures those that were the node's fault.
	Requests, Failures uint64
	Latency            time.Duration
	ErrorRate          float64
}

// Snapshot returns the present state.
func (p *Pool) Snapshot() Snapshot {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.catchUp(now)
	s := Snapshot{
		Name: p.name, Strategy: p.opts.Strategy.Name(), Available: p.view.available,
		Held: p.queue.length(), HeldTotal: p.queue.total, Hedges: p.hedges.total,
		Requests: p.arrivals, Retries: p.retries, Exhausted: p.exhausted, EventsDropped: p.events.droppedCount(),
		Nodes: make([]NodeSnapshot, len(p.nodes)),
	}
	for i, n := range p.nodes {
		s.Nodes[i] = p.describe(n, now)
	}
	p.pruneLeaving()
	for _, n := range p.leaving {
		s.Removed = append(s.Removed, p.describe(n, now))
	}
	return s
}

func (p *Pool) describe(n *Node, now time.Time) NodeSnapshot {
	s := NodeSnapshot{
		NodeSpec: n.NodeSpec, Health: n.Health(), Circuit: n.state.breaker.circuit,
		Draining: n.state.draining, Unreachable: n.state.contact == refusing || n.state.contact == dropping,
		Suspected: n.state.contact == silent || n.state.contact == hungUp, Frozen: n.state.contact == frozen, Warming: n.state.contact == warming,
		Failing: n.failsOften(now) || n.closedWhileFailing(now), LastFailure: n.causes.failure, ProbeRefusal: n.probeRefusal, RestsUntil: n.state.restUntil,
		Reason: n.reason(), Since: n.since,
		Active: n.InFlight(), Requests: n.requests, Failures: n.failures,
		Latency: n.Latency(), ErrorRate: n.ErrorRate(),
	}
	s.Limit, s.LimitReason = p.describeLimit(n)
	return s
}

// Available reports whether some node is believed able to serve a request.
func (p *Pool) Available() bool {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.catchUp(now)
	if !p.view.available {
		// Whoever asks is waiting, and sends no request until the response is yes.
		for _, n := range p.nodes {
			if now.Sub(n.askedAbout) >= minProbeGap {
				n.askedAbout = now
				nudge(n.wakeProber)
			}
		}
	}
	return p.view.available
}
