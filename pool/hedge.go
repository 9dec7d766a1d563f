package pool

import (
	"context"
	"errors"
	"time"
)

// AutoHedge is a delay for [Pool.Hedge] that follows the pool's latency.
const AutoHedge time.Duration = -1

const (
	// hedgeShare of requests can be hedged, and hedgeBurst at once.
	hedgeShare = 0.08
	hedgeBurst = 20
	// A hedge that loses costs this many more. When nodes are overloaded nearly all lose.
	lostHedgeCost = 3
	minHedgeDelay = 2 * time.Millisecond
)

var errOutrun = errors.New("cancelled, as another node responded first")

type hedgeBudget struct {
	spent float64
	total uint64
}

// Call is an attempt of a hedged request, in steps. Only Send runs on a goroutine of
// its own, and it must return soon after the attempt's context has ended. One of the
// other two follows it.
type Call interface {
	Send()
	// Verdict takes the response as the request's latest, as an attempt function of [Pool.Do] does.
	Verdict() Verdict
	// Discard throws away a response that lost.
	Discard()
}

// Hedge is [Pool.Do] for a request whose latency matters. If the first attempt has
// no response after a delay, a second begins on another node. The first good response
// wins, and the other attempt is cancelled and not counted against its node.
//
// Only a request whose Repeat is [Always] is hedged, within a budget, and not while
// the pool is overloaded.
func (p *Pool) Hedge(ctx context.Context, req *Request, delay time.Duration, prepare func(*Attempt) Call) (Result, error) {
	return p.do(ctx, req, func(first *Attempt) (*Attempt, Verdict) {
		if first.Number > 1 || req.Repeat != Always {
			call := prepare(first)
			call.Send()
			return first, call.Verdict()
		}
		r := race{prepare: prepare, finished: make(chan finisher, 2)}
		defer r.end()
		r.start(first)
		var late <-chan time.Time
		if delay := p.hedgeDelay(delay); delay > 0 {
			timer := time.NewTimer(delay)
			defer timer.Stop()
			late = timer.C
		}
		for {
			select {
			case <-late:
				r.start(p.acquireHedge(ctx, req))
			case got := <-r.finished:
				v := r.take(got).Verdict()
				if len(r.running) == 0 || v.Err == nil && v.Outcome != Failure && v.Next == Stop {
					p.recordRace(got.attempt, r.running)
					return got.attempt, v
				}
				v.Next = Stop // the other attempt is its retry
				got.attempt.Settle(v)
				got.attempt.Decision = "left to the other attempt"
				got.attempt.endLease()
			}
		}
	})
}

type race struct {
	prepare  func(*Attempt) Call
	finished chan finisher
	running  []*Attempt
}

type finisher struct {
	attempt *Attempt
	call    Call
	panic   any
}

func (r *race) start(a *Attempt) {
	if a == nil {
		return
	}
	got := finisher{attempt: a, call: r.prepare(a)}
	r.running = append(r.running, a)
	go func() {
		defer func() {
			got.panic = recover()
			r.finished <- got
		}()
		got.call.Send()
	}()
}

func (r *race) take(got finisher) Call {
	if r.running[0] == got.attempt {
		r.running = r.running[1:]
	} else {
		r.running = r.running[:1]
	}
	if got.panic != nil {
		panic(got.panic)
	}
	return got.call
}

// end cancels the attempts that still run, and waits for them.
func (r *race) end() {
	for _, a := range r.running {
		a.outrun = true
		a.Release()
	}
	for len(r.running) > 0 {
		r.take(<-r.finished).Discard()
	}
}

// hedgeDelay adds a request to the budget. It returns zero while there is no latency to go by.
func (p *Pool) hedgeDelay(delay time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hedges.spent = max(p.hedges.spent-hedgeShare, 0)
	if delay == AutoHedge && p.traffic.p90.samples >= minSamples {
		return max(2*p.traffic.p90.value(), minHedgeDelay)
	}
	return max(delay, 0)
}

// acquireHedge leases a node that is in service and has room, or returns nil.
func (p *Pool) acquireHedge(ctx context.Context, req *Request) *Attempt {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.catchUp(now)
	if p.hedges.spent+1 > hedgeBurst || p.strain > minStrain || p.queue.length() > 0 || ctx.Err() != nil {
		return nil
	}
	candidates := p.search(req, func(n *Node) rank {
		if n.state.outline().standing() != inService || n.auto.queues || p.roomOn(n, true, false) == 0 {
			return rankOut
		}
		return rankGood
	})
	if len(candidates) == 0 {
		return nil
	}
	n, pickedBy, _ := p.pick(req, candidates, now) // a refusal is of the hedge alone
	if req.declined = nil; n == nil {
		return nil
	}
	p.hedges.spent++
	p.hedges.total++
	a := p.lease(req, n, "hedge, by "+pickedBy, now)
	a.ctx.parent = ctx
	return a
}

func (p *Pool) recordRace(winner *Attempt, losers []*Attempt) {
	if winner.Number == 1 && len(losers) > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hedges.spent += lostHedgeCost
	}
}
