package pool

import (
	"fmt"
	"math"
	"time"
)

// A failure may be the node's doing or the request's, and one node's record can't
// tell which. So a breaker opens when its node does clearly worse than its peers,
// and closes again when they turn out to do no better.

const (
	// judgedOutcomes is how many of a node's latest outcomes are compared.
	judgedOutcomes = 32
	// A peer's outcomes count for this long.
	peerMemory = time.Minute
	// byChance is how unlikely a run of failures must be, at the peers' rate.
	byChance = 0.001
	// minStrain is the least share of shed requests that counts as overload.
	minStrain = 0.04
)

// peers sums up the nodes that are in service, less the one being judged.
type peers struct {
	count, open        int
	failures, outcomes int
	bestRun            int // of successes
	// lateRate is the lowest of their failure rates, over as many outcomes as the judged node has failed in a row.
	lateRate float64
}

func (p *Pool) peersOf(judged *Node, now time.Time) peers {
	run := min(max(judged.state.breaker.run, 1), 64)
	sum := peers{lateRate: 1}
	for _, n := range p.nodes {
		switch b := &n.state.breaker; {
		case n.record == judged.record || n.state.draining || n.state.contact != responding:
		case b.circuit != Closed:
			sum.open++
		case now.Sub(b.last) >= peerMemory:
			sum.count, sum.lateRate = sum.count+1, 0
		default:
			failures, of := b.failures(64)
			late, _ := b.failures(run)
			sum.count, sum.failures, sum.outcomes = sum.count+1, sum.failures+failures, sum.outcomes+of
			sum.bestRun, sum.lateRate = max(sum.bestRun, b.successesInARow()), min(sum.lateRate, float64(late)/float64(run))
		}
	}
	return sum
}

func (s peers) failureRate() float64 { return float64(s.failures) / float64(max(s.outcomes, 1)) }

// whyOpen says what tells against a node that has just failed, or "" if it is not enough.
func (p *Pool) whyOpen(n *Node, v *Verdict, now time.Time) string {
	b, rules := &n.state.breaker, &p.opts.Breaker
	inARow := b.run >= rules.Failures
	failures, of := b.failures(judgedOutcomes)
	if !inARow && failures < rules.fewFailures() {
		return ""
	}
	others := p.peersOf(n, now)
	// A full node sheds in runs too, but between them it serves.
	stopped := now.Sub(b.lastSuccess) >= min(2*p.traffic.median.value(), time.Second)
	proven := !v.Sent || stopped && (b.proofs > 1 || b.run >= 4*rules.Failures && others.bestRun >= rules.Failures)
	withinHalf := others.open < others.count

	switch {
	case now.Before(b.neededUntil) && (!stopped || b.run < 4*rules.Failures):
	case !rules.Reject && p.failsLike(b, others):
	case inARow && (rules.Reject || (stopped || !v.shed()) && (proven || withinHalf && p.runStandsOut(b, others))):
		return fmt.Sprintf("%d failures in a row", b.run)
	case withinHalf && p.rateStandsOut(b, others):
		return fmt.Sprintf("%d of %d requests failed, against %.0f%% on the other nodes", failures, of, 100*others.failureRate())
	}
	return ""
}

// failsLike reports whether a node's peers do no better than it does.
func (p *Pool) failsLike(b *breaker, others peers) bool {
	return others.count > 0 && others.failureRate() >= min(b.failureRate(), 0.5) && !p.runStandsOut(b, others) &&
		(b.proofs <= 1 || b.run < failingRun)
}

// runStandsOut goes by the peers' latest outcomes too, since a burst of bad requests gives every node a run at once.
func (p *Pool) runStandsOut(b *breaker, others peers) bool {
	rate := max(others.failureRate(), others.lateRate)
	return b.run >= p.opts.Breaker.Failures && math.Pow(rate, float64(b.run)) < byChance
}

// rateStandsOut asks for four standard deviations above what the peers' rate would give.
func (p *Pool) rateStandsOut(b *breaker, others peers) bool {
	failures, of := b.failures(judgedOutcomes)
	rate := others.failureRate()
	expected := rate * float64(of)
	return !p.opts.Breaker.InARowOnly && others.outcomes >= failures &&
		float64(failures) >= expected+4*math.Sqrt(expected*(1-rate))+float64(p.opts.Breaker.fewFailures())
}

// recordFailure feeds a failure to a node's breaker. It runs inside [Pool.change].
func (p *Pool) recordFailure(n *Node, v *Verdict, now time.Time) {
	b := &n.state.breaker
	b.add(true, now)
	b.run++
	why := "a trial failed"
	switch b.circuit {
	case Open:
		return
	case Closed:
		if why = p.whyOpen(n, v, now); why == "" {
			return
		}
		why, p.strain = why+", the last", 0
	case HalfOpen:
	}
	n.causes.breaker = why + ": " + v.Cause()
	b.open(now, &p.opts.Breaker)
}

// recordStrain tracks the share of requests that the pool had no capacity for.
func (p *Pool) recordStrain(strained bool) {
	if p.strain *= 63.0 / 64; strained {
		p.strain += 1.0 / 64
	}
}

// reconsider closes the breakers that have not helped: the other nodes fail alike,
// or are losing more requests to the extra load than the node itself lost.
func (p *Pool) reconsider(now time.Time) {
	if p.view.firstOpen == nil || p.opts.Breaker.Reject {
		return
	}
	others, queueing := p.peersOf(p.view.firstOpen, now), !p.hold.active && (p.queue.isLong(now) || p.most(func(n *Node) bool { return n.auto.queues }))
	for _, n := range p.nodes {
		b := &n.state.breaker
		if b.circuit == Closed {
			continue
		}
		var cause string
		rate := b.failureRate()
		strained := p.strain > minStrain && (p.queue.lastDeparture.After(b.since) ||
			p.most(func(n *Node) bool { return n.state.breaker.lastStrain.After(b.since) }))
		if strained || queueing || others.count == 0 || others.failureRate() > 0.1 {
			// It may have recovered, and is wanted.
			p.view.expires = earlier(p.view.expires, b.hasten())
		}
		switch {
		case strained && p.strain > rate/float64(others.count+1) || queueing && !b.isFailing():
			cause, b.neededUntil = "the other nodes can't carry its share", now.Add(b.recovery(&p.opts.Breaker))
		case p.failsLike(b, others):
			// Its failures stay on record. The next node then does not stand out beside it, and if
			// this one is broken, its run goes on until chance can't explain it.
			// Nor does this opening lengthen the next.
			b.opens = 0
			p.change(n, now, "the other nodes fail as often", func(s *state) { s.breaker.switchTo(Closed, now) })
			continue
		case others.open >= others.count && !b.isFailing() && p.view.present > 1:
			cause = "too few other nodes are left"
		default:
			continue
		}
		p.change(n, now, cause, func(s *state) { s.breaker.close(now, &p.opts.Breaker) })
	}
}

// most reports whether something holds for more than half of the nodes in service.
func (p *Pool) most(holds func(*Node) bool) bool {
	balance := 0
	for _, n := range p.nodes {
		if n.state.breaker.circuit == Closed && n.state.contact <= silent && !n.state.draining {
			balance += 2*count(holds(n)) - 1
		}
	}
	return balance > 0
}
