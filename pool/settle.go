package pool

import (
	"fmt"
	"slices"
	"time"
)

// ticket is the state in which an attempt began.
type ticket struct {
	epoch, returns int
	level          int  // how many attempts the node had with this one
	trial          bool // the node was down or frozen
	onTop          bool // see [Pool.isOnTop]
	foundFull      bool // as it turned out
}

// Settle records the attempt's verdict, and says whether the request should
// acquire another attempt, and after what pause. The lease goes on until Release.
//
// An attempt that the pool abandoned just as its response came gets an error in
// place of that verdict, since its context has ended.
func (a *Attempt) Settle(v Verdict) (pause time.Duration, retry bool) {
	if a.settled {
		return 0, false
	}
	p := a.Node.pool
	now := p.clock.Now()
	a.Verdict, a.Took = v, now.Sub(a.Start)
	if v.Err != nil {
		a.Verdict.complete(&a.ctx)
	}
	return p.settle(a, propose(a), now)
}

func (p *Pool) settle(a *Attempt, proposal retryProposal, now time.Time) (pause time.Duration, retry bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, v := a.Node, &a.Verdict
	a.settled = true
	n.pending.remove(a)
	if p.restTrial == a {
		p.restTrial = nil
	}
	p.measure(a, now)
	if s := &n.state; v.Outcome == Success && v.Rest == 0 && s.contact == responding && s.breaker.circuit == Closed && s.restUntil.IsZero() {
		s.breaker.recordSuccess(now, &p.opts.Breaker) // which changes no outline
	} else {
		p.change(n, now, v.Cause(), func(*state) {
			p.recordOutcome(a, now)
			p.recordContact(a, now)
		})
	}
	if a.earlier != nil && v.Outcome == Success && v.Status < 400 {
		p.learnFromRetry(a, now)
	} else if a.ticket.onTop && a.failedWhileUp() {
		p.vainRetryAt = now
	}
	if v.Outcome != Success || v.shed() {
		p.reconsider(now)
	}
	p.catchUp(now)
	p.dispatch(now)

	if v.Err == nil && a.ctx.ended.Load() {
		*v = Verdict{Sent: true, Err: ErrAbandoned, Class: Abandoned, Outcome: Neutral, Next: AnotherNode, Final: v.Final}
		proposal = retryProposal{next: AnotherNode}
	}
	if pause, retry = p.decide(a.request, a, proposal, now); retry {
		if a.request.heardSince = a.Start; pause > 0 {
			a.request.heardSince = now.Add(pause / 2)
		}
	}
	return pause, retry
}

// measure feeds an attempt to the estimates of latency, load and capacity.
func (p *Pool) measure(a *Attempt, now time.Time) {
	n, v := a.Node, &a.Verdict
	// A quick refusal says nothing good of a node.
	failed := v.Outcome == Failure || v.Status == 429 || v.Status >= 500
	// The time of an attempt that sat through a freeze says nothing of usual latency.
	usual := n.state.contact != frozen && a.ticket.returns == n.state.returns
	a.ticket.foundFull = p.recordFull(a, now)
	if v.Outcome != Neutral && v.Class != Abandoned && (usual || failed) && !a.ticket.foundFull && (!failed || !a.failedBefore()) {
		p.traffic.observe(now, a.Took, failed)
		n.observe(&p.traffic, now, a.Took, failed)
		p.weighFailures(n, now)
	}
	if v.Outcome == Failure {
		n.failures, n.causes.failure = n.failures+1, v.Cause()
	}
	gaveUp := v.Class == TimedOut || v.Class == Canceled && !a.outrun && a.Took+a.request.held > 2*n.auto.work
	if p.recordStrain(gaveUp || v.shed()); gaveUp || v.shed() {
		n.state.breaker.lastStrain = now
	}
	if a.request.held > 0 {
		p.queue.recordExit(gaveUp || v.Class == Canceled && a.request.held > a.Took, a.request.held+a.Took, now)
	}
	switch {
	case v.shed():
		n.pace.stepBack(a.ticket.level)
	case !usual:
	case v.Err == nil && !failed:
		n.pace.succeeded(a.ticket.level, n.auto.isLate(a.Took), now)
		n.capacity.served(&a.ticket)
		fallthrough
	case gaveUp:
		n.auto.observe(a, gaveUp, now, p.traffic.median.value(), p.findsLimits())
	}
	if v.Err == nil {
		n.watch.heard(a.Start, now)
	}
}

// recordOutcome feeds an attempt to its node's breaker, and applies a rest.
func (p *Pool) recordOutcome(a *Attempt, now time.Time) {
	n, v := a.Node, &a.Verdict
	s := &n.state
	b := &s.breaker
	current := a.ticket.epoch == b.epoch
	if current {
		b.endTrial(a.Start)
	}
	switch {
	case v.Rest > 0:
		if until := now.Add(v.Rest); until.After(s.restUntil) {
			s.restUntil = until
		}
		b.epoch++
	case !current && v.Outcome == Success && b.run > 0 && !a.Start.Before(b.runSince):
		b.run, b.proofs, b.lastSuccess = 0, 0, now // the failures only came back sooner
	case !current || v.Outcome == Neutral || a.ticket.foundFull:
	case v.Outcome == Success:
		s.restUntil = time.Time{}
		b.recordSuccess(now, &p.opts.Breaker)
	case p.opts.Breaker.Off, v.Class == Abandoned, v.Class == ConnectFailed && !p.opts.Breaker.Reject:
		// The last two are a matter of contact.
	case b.circuit == HalfOpen && a.failedBefore():
		// A request that fails elsewhere too is no fair trial.
	case a.request == nil || a.request.count(n, func(a *Attempt) bool { return a.Verdict.Outcome == Failure }) <= 1:
		if b.run == 0 {
			b.runSince = a.Start
		}
		p.recordFailure(n, v, now) // once for a request, however often it fails there
	}
}

// failedBefore reports whether another node has had the request and failed it, so that the request may be at fault.
func (a *Attempt) failedBefore() bool {
	before := a.earlier
	return before != nil && before.Node.record != a.Node.record && before.Verdict.Outcome == Failure && before.Verdict.Sent
}

// learnFromRetry draws what follows from a request's success after other attempts.
func (p *Pool) learnFromRetry(a *Attempt, now time.Time) {
	for before := a.earlier; before != nil; before = before.earlier {
		switch {
		case !before.settled || before.Node.record == a.Node.record:
		case before.Verdict.Class == Abandoned && a.Took > p.checkWait():
			p.slowRequest.took, p.slowRequest.at = a.Took, now
		case before.Verdict.Outcome == Failure:
			before.Node.state.breaker.proofs++
		}
	}
}

// Report replaces the verdict of an attempt that was settled as a success, when its
// response ends in a failure. The breaker and the strategies take note, and nothing
// is retried.
func (a *Attempt) Report(v Verdict) {
	n, p := a.Node, a.Node.pool
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.Verdict = v; v.Outcome != Failure {
		return
	}
	n.failures, n.causes.failure = n.failures+1, v.Cause()
	n.observe(&p.traffic, now, a.Took, true)
	p.change(n, now, v.Cause(), func(*state) { p.recordOutcome(a, now) })
	p.catchUp(now)
}

// Report applies a verdict that was reached elsewhere to a node's breaker, as
// when two pools share a backend. It counts no request.
func (p *Pool) Report(id string, v Verdict) error {
	return p.withNode(id, func(n *Node, now time.Time) {
		a := &Attempt{Node: n, Start: now, Verdict: v, ticket: ticket{epoch: n.state.breaker.epoch}}
		p.change(n, now, v.Cause(), func(*state) { p.recordOutcome(a, now) })
	})
}

func (p *Pool) withNode(id string, f func(*Node, time.Time)) error {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.nodes, func(n *Node) bool { return n.ID == id })
	if i < 0 {
		return fmt.Errorf("pool %q: %w: %q", p.name, ErrNoSuchNode, id)
	}
	f(p.nodes[i], now)
	p.catchUp(now)
	return nil
}
