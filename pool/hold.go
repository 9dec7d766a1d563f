package pool

import (
	"fmt"
	"slices"
	"time"
)

// stableAfter this long in service, the next outage is a new one.
const stableAfter = 5 * time.Second

// hold is the time from the first request that waits for a node to come back,
// until the backlog has been released.
type hold struct {
	active            bool
	since             time.Time
	served, abandoned int
	release           release

	inOutage    bool
	outageSince time.Time
	stableSince time.Time
	// hasStarted is false until the pool is first available. The wait for that is no outage for the next to continue.
	hasStarted bool
}

func (h *hold) noteAvailability(available bool, now time.Time) {
	switch {
	case available && h.inOutage && h.hasStarted:
		h.stableSince = now
	case !available && !h.inOutage && (h.stableSince.IsZero() || now.Sub(h.stableSince) >= stableAfter):
		h.outageSince = now
	}
	h.inOutage, h.hasStarted = !available, h.hasStarted || available
}

// EndHold answers every waiter with [ErrHoldEnded], and holds no more. It is
// for a program that is shutting down.
func (p *Pool) EndHold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := &p.queue
	for q.closed = true; q.length() > 0; {
		q.wake(q.first())
	}
}

// worthWaiting reports whether a request that has no candidate may yet get one. It
// looks at the present state alone, so it works for a restart that no probe has noticed.
func (p *Pool) worthWaiting(req *Request, now time.Time) bool {
	if req.insists() {
		return !req.pinned || !req.stayOn.removed
	}
	if v := &p.view; !v.available || v.checking {
		return v.recovering
	}
	// The pool serves others, so this request's outage began with the latest loss.
	return len(p.view.best[unrepeatable]) == 0 && p.view.recovering || now.Sub(p.view.lastLoss) < p.holdFor(req).Timeout
}

func (p *Pool) beginHold(now time.Time) {
	h := &p.hold
	if h.active {
		return
	}
	h.active, h.since, h.served, h.abandoned, h.release = true, now, 0, 0, release{}
	p.emit(now, Event{Type: HoldStarted, Cause: p.holdCause()})
	p.refresh(now)
	nudge(p.wakeRun)
	for _, n := range p.nodes {
		nudge(n.wakeProber)
	}
}

func (p *Pool) holdCause() string {
	for _, n := range p.nodes {
		if reason := n.reason(); reason != "" {
			return n.ID + ": " + reason
		}
	}
	if len(p.nodes) > 0 {
		return "the strategy wants none of the nodes"
	}
	return "the pool has no nodes"
}

func (p *Pool) tendHold(now time.Time) {
	h, q := &p.hold, &p.queue
	// A waiter that a check has not cleared within a tick begins a hold.
	forNode := q.length() > 0 && (len(p.view.best[unrepeatable]) == 0 || !q.first().forRoom && !q.blocked)
	isOverdue := func(n *Node) bool { return n.state.contact == hungUp && now.Sub(n.state.contactSince) >= tick }
	switch {
	case !h.active:
		if forNode && (!p.view.checking || now.Sub(q.first().req.waitSince) >= tick && slices.ContainsFunc(p.nodes, isOverdue)) {
			p.beginHold(now)
		}
	case p.reviewRelease(now) || forNode:
	default:
		h.active, p.view.stale = false, true
		for _, n := range p.nodes {
			n.pace.limit = 0
		}
		p.emit(now, Event{Type: HoldEnded, Cause: fmt.Sprintf("after %s: %d released, %d timed out or left",
			now.Sub(h.since).Round(time.Millisecond), h.served, h.abandoned)})
	}
}
