package pool

import (
	"context"
	"slices"
	"time"
)

// Acquire leases a node for the request's next attempt, and waits for one if the
// pool is in an outage. The error is the context's, or wraps [ErrUnavailable].
//
// Acquire, [Attempt.Settle] and [Attempt.Release] are the steps of [Pool.Do], for
// a program that needs a loop of its own. One request's steps must not run
// concurrently, though several of its attempts may be in flight.
func (p *Pool) Acquire(ctx context.Context, req *Request) (a *Attempt, err error) {
	now := p.clock.Now()
	heldBefore := req.held
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() {
		if p.endTurn(req, now); a != nil { // after a hook's panic too
			a.ctx.parent, a.Held = ctx, req.held-heldBefore
		} else if last := req.last(); last != nil && err != nil {
			last.Decision += ", but " + err.Error()
		}
	}()
	if req.arrival == 0 {
		p.arrivals++
		req.pool, req.arrival = p, p.arrivals
		p.budget.at(now).requests++
	}
	for {
		if len(req.Attempts) > 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		p.catchUp(now)
		candidates := p.candidates(req)
		full := false
		if len(candidates) > 0 && p.isLimited() {
			candidates = p.withRoom(req, candidates, p.mayWait(req, true, now) == nil)
			full = len(candidates) == 0
		}
		if len(candidates) > 0 {
			switch n, pickedBy, err := p.pick(req, candidates, now); {
			case err != nil:
				return nil, err
			case n != nil && !p.checkFirst(req, n, now):
				return p.lease(req, n, pickedBy, now), nil
			}
			continue
		}
		if full && req.held-heldBefore >= maxLastWait && p.waitsLast(req, now) {
			p.giveUp(req, "the nodes have no room for a retry", now)
			return nil, ErrUnavailable
		}
		if err = p.mayWait(req, full, now); err == nil {
			if now, err = p.wait(ctx, req, full, now); err != nil {
				return nil, err
			}
			continue
		}
		if req.prefers() {
			req.takesAny = true
			continue
		}
		if !full && err != ErrHoldFull { //nolint:errorlint // mayWait returns it bare
			if hopeful := p.lastResort(req); len(hopeful) > 0 {
				choice, _ := p.choose(req, hopeful, now)
				if choice >= 0 {
					return p.lease(req, hopeful[choice], "last resort", now), nil
				}
				if err := p.obey(req, hopeful, choice); err != nil {
					return nil, err
				}
				continue
			}
		}
		p.giveUp(req, err.Error(), now)
		return nil, err
	}
}

// pick asks the strategy. It returns no node if the strategy wants none of these, or if its
// choice has stopped being a candidate while the lock was released. The error is a [Refusal].
func (p *Pool) pick(req *Request, candidates []*Node, now time.Time) (*Node, string, error) {
	const bySession = "the client's session"
	// Any other strategy is asked about a client's own node too, since it may insist.
	isPreferred := len(candidates) == 1 && candidates[0].ID == req.Prefer.Node
	if isPreferred && p.builtin() != nil {
		return candidates[0], bySession, nil
	}
	if now.Before(p.view.rampUntil) {
		candidates = p.withoutRamping(req, candidates, now)
	}
	version, unlocks := p.view.version, p.builtin() == nil
	if !unlocks && now.Before(p.fullUntil) {
		candidates = withoutFull(req, candidates, now)
	}
	choice, pickedBy := p.choose(req, candidates, now)
	if choice < 0 {
		return nil, "", p.obey(req, candidates, choice)
	}
	node := candidates[choice]
	if isPreferred {
		pickedBy = bySession
	}
	if !unlocks || version == p.view.version && !p.isLimited() {
		return node, pickedBy, nil
	}
	candidates = p.candidates(req)
	if p.isLimited() {
		candidates = p.withRoom(req, candidates, p.mayWait(req, true, now) == nil)
	}
	if i := slices.IndexFunc(candidates, func(n *Node) bool { return n.record == node.record }); i >= 0 {
		return candidates[i], pickedBy, nil
	}
	return nil, "", nil
}

// builtin returns the strategy if it can choose under the lock.
func (p *Pool) builtin() *builtin {
	if rule, ok := p.opts.Strategy.(*builtin); ok && p.opts.Shadow == nil {
		return rule
	}
	return nil
}

// choose asks the strategy, then the fallback, then round robin, until one returns an
// index or insists. It releases the lock unless the strategy is built in.
func (p *Pool) choose(req *Request, candidates []*Node, now time.Time) (choice int, by string) {
	if rule := p.builtin(); rule != nil {
		return rule.choose(&p.chooser, req, candidates, now), rule.name
	}
	opts := p.opts
	p.mu.Unlock()
	defer p.mu.Lock() // or a panic would meet Acquire's unlock, which is fatal
	for _, s := range [...]Strategy{opts.Strategy, opts.Fallback, lastFallback} {
		if choice, by = s.Pick(req, candidates), s.Name(); decides(choice, candidates) {
			break
		}
	}
	if attempt := len(req.Attempts) + 1; opts.Shadow != nil && choice != AskLater && req.shadowed != attempt {
		req.shadowed = attempt
		opts.Shadow.Compare(req, candidates, choice)
	}
	return choice, by
}

var lastFallback = WeightedRoundRobin()

func (p *Pool) lease(req *Request, n *Node, pickedBy string, now time.Time) *Attempt {
	insisted := req.insists()
	req.declined, req.postponed = nil, 0
	n.active.Add(1)
	n.requests++
	n.ramp = max(n.ramp-1, 0)
	if last := req.last(); last != nil && last.settled {
		p.retries++
		p.emitFor(req, now, Event{
			Type: FailoverTriggered, Node: last.Node.ID, From: last.Node.ID, To: n.ID, Cause: last.Verdict.Cause(),
		})
	}
	s, isRetryable := &n.state, p.kind(req) == retryable
	a := req.newAttempt()
	a.Node, a.PickedBy, a.Start, a.opts, a.leased = n, pickedBy, now, p.opts, true
	a.ticket = ticket{epoch: s.breaker.epoch, returns: s.returns, level: n.pending.count + 1, trial: s.down() || s.contact == frozen, onTop: p.isOnTop(req)}
	if n.pending.add(a); !a.ticket.onTop {
		p.charge(n)
	}
	a.movable = isRetryable && !insisted && (a.ticket.trial || !req.moved)
	n.watch.sent(now)
	if !p.ticking {
		p.ticking = true
		nudge(p.wakeRun)
	}
	switch {
	case !s.restUntil.IsZero():
		p.restTrial = a
	case a.ticket.trial:
		s.beginTrial(now)
		p.refresh(now)
	case s.breaker.circuit == HalfOpen && n.rank[count(isRetryable)] == rankGood:
		s.breaker.beginTrial(isRetryable, now)
		p.refresh(now)
	}
	return a
}

func (p *Pool) giveUp(req *Request, cause string, now time.Time) {
	p.exhausted++
	e := Event{Type: FailoverExhausted, Cause: cause}
	if last := req.last(); last != nil {
		e.Node, e.Cause = last.Node.ID, cause+", after: "+last.Verdict.Cause()
	}
	p.emitFor(req, now, e)
}
