package pool

import (
	"cmp"
	"slices"
	"time"
)

// RetryPredicate can overrule the built-in choice to retry or not. The pool
// still enforces [Request.Repeat], [Retry.Max] and the budget.
type RetryPredicate interface {
	// ShouldRetry is asked about each attempt that has an error or a status
	// from 400 up or in [Retry.Inspect]. It is called concurrently, with no lock held.
	ShouldRetry(req *Request, attempt *Attempt) Advice
}

// Advice is a predicate's response. The zero value leaves it to the built-in rule.
type Advice struct {
	Decided bool
	// Next, if it is [SameNode], keeps the retry from every other node. While that
	// one is out, the request waits as in an outage.
	Next Next
	// Delay is clamped to [MaxAdvisedDelay].
	Delay time.Duration
	// Failed counts the attempt against its node, whether or not Decided is set.
	Failed bool
}

// MaxAdvisedDelay is the longest pause that a predicate can ask for.
const MaxAdvisedDelay = 10 * time.Second

// retryProposal is what the verdict or the predicate would like to happen next.
type retryProposal struct {
	next    Next
	delay   time.Duration
	advised bool
}

// propose calls the observers and the predicate, with no lock held.
func propose(a *Attempt) retryProposal {
	req, v := a.request, &a.Verdict
	for _, hook := range a.hooks() {
		observe(hook, req, a)
	}
	retry := cmp.Or(req.Retry, &a.opts.Retry)
	if retry.Predicate != nil && (v.Err != nil || v.Status >= 400 || slices.Contains(retry.Inspect, v.Status)) && !v.isInterrupted() {
		advice := retry.Predicate.ShouldRetry(req, a)
		if advice.Failed && v.Outcome != Failure && v.Class != LocalLimit {
			v.Outcome, v.Reason = Failure, v.Cause()+", which the predicate calls a failure"
		}
		if advice.Decided {
			return retryProposal{next: advice.Next, delay: min(max(advice.Delay, 0), MaxAdvisedDelay), advised: true}
		}
	}
	return retryProposal{next: v.Next, delay: v.Delay}
}

// isInterrupted means that the client or the pool cancelled the attempt, or none was
// made. The predicate is not asked about those.
func (v *Verdict) isInterrupted() bool {
	return v.Class == Canceled || v.Class == Abandoned || v.Class == ClosedEarly
}

func (p *Pool) retryFor(req *Request) *Retry { return cmp.Or(req.Retry, &p.opts.Retry) }

// decide applies the retry limits to a proposal, and records why.
func (p *Pool) decide(req *Request, a *Attempt, proposal retryProposal, now time.Time) (pause time.Duration, again bool) {
	v, retry := &a.Verdict, p.retryFor(req)
	if proposal.next == Stop {
		a.Decision = whyStopped(v, proposal)
		return 0, false
	}
	pins := proposal.next == SameNode && proposal.advised
	mayRepeat := !retry.OncePerNode || req.count(a.Node, func(*Attempt) bool { return true }) == 1
	if pins && !mayRepeat {
		a.Decision = "not retried: the predicate wants this node, which has had its second try"
		return 0, false
	}
	if refusal := p.spendRetry(a, proposal, now); refusal != "" {
		a.Decision = "not retried: " + refusal
		p.giveUp(req, refusal, now)
		return 0, false
	}
	a.Decision = "retried by the built-in rule"
	if proposal.advised {
		a.Decision = "retried on the predicate's advice"
	}

	if !req.pinned || !v.isInterrupted() {
		req.stayOn, req.pinned = nil, pins
		if pins || proposal.next == SameNode && mayRepeat && v.Class != TimedOut && v.Class != ConnectFailed {
			req.stayOn = a.Node.record
		}
	}
	switch {
	case v.Class == LocalLimit:
		// Other requests will give back what this one lacks.
		return min(time.Duration(len(req.Attempts))*tick, time.Second), true
	case v.Class == ConnectFailed && !pins, v.Class == ClosedEarly, proposal.next == SameNode && req.stayOn == nil:
		return 0, true
	case proposal.delay > 0:
		return proposal.delay, true
	case v.Class == Reset && req.hangUps >= 2:
		// The nodes may be stopping one after another. Checks now protect other
		// requests, and the pause lets this one's check come after the last has stopped.
		req.heardSince = a.Start
		for _, n := range p.nodes {
			if !now.Before(n.watch.quietUntil) {
				p.checkFirst(req, n, now)
			}
		}
		p.catchUp(now)
	case v.Err != nil && !slices.ContainsFunc(p.candidates(req), req.hasTried):
		// After a transport error there is nothing to wait for, unless the
		// retry would go straight back to a process that is still dying.
		return 0, true
	}
	return time.Duration(req.retries) * retry.Delay, true
}

func whyStopped(v *Verdict, proposal retryProposal) string {
	switch {
	case proposal.advised:
		return "not retried: the predicate said no"
	case v.Err == errOutrun: //nolint:errorlint // never wrapped
		return ""
	case v.Class == Canceled:
		return "not retried: the caller left or failed"
	case v.Err != nil || v.Outcome == Failure || v.Status >= 400:
		return "not retried: the built-in rule does not retry this"
	}
	return ""
}

// spendRetry takes a retry from the request and the budget, or says why not.
func (p *Pool) spendRetry(a *Attempt, proposal retryProposal, now time.Time) (refusal string) {
	req, v := a.request, &a.Verdict
	retry := p.retryFor(req)
	switch {
	case v.Final:
		return "the request can't be replayed"
	case v.Sent && req.Repeat != Always && (req.Repeat != IfPredicateAgrees || !proposal.advised):
		return "the request was sent and is not safe to repeat"
	case v.Class == ConnectFailed, v.Class == ClosedEarly:
		return ""
	case v.Class == Abandoned && a.abandoned && !a.ticket.trial:
		return "" // the pool's own doing, and it moves a request once
	case a.ticket.trial && a.movable && p.mayWait(req, true, now) == nil:
		return "" // the pool spent this attempt, on a node that it knew to be out
	case v.Class == LocalLimit && !v.Sent && p.mayWait(req, true, now) == nil:
		req.waitSince = earlier(req.waitSince, now)
		return ""
	case req.retries >= retry.Max:
		return "no retries are left"
	case (v.Err == nil || v.Class == TimedOut) && !p.budget.spend(afterResponse, retry.Budget, now),
		p.wastesWork(a) && !p.budget.spend(afterWaste, retry.Budget, now):
		return "the retry budget is spent"
	}
	req.retries++
	return ""
}

const (
	budgetSeconds = 5
	budgetFloor   = 10 // retries a second
)

// budget keeps retries from multiplying the load on nodes that are struggling.
// It counts the last few seconds, each in its own slot.
type budget [budgetSeconds]budgetSlot

type budgetSlot struct {
	second   int64
	requests int
	retries  [2]int
}

// Each kind of retry has the whole allowance, so requests that crash their handler take none from the others.
const (
	afterResponse = iota // or a timeout
	afterWaste
)

func (b *budget) at(now time.Time) *budgetSlot {
	second := now.Unix()
	slot := &b[uint64(second)%budgetSeconds]
	if slot.second != second {
		*slot = budgetSlot{second: second}
	}
	return slot
}

func (b *budget) spend(kind int, share float64, now time.Time) bool {
	current := b.at(now)
	var requests, retries int
	for _, slot := range b {
		if current.second-slot.second < budgetSeconds {
			requests += slot.requests
			retries += slot.retries[kind]
		}
	}
	if float64(retries+1) > max(share*float64(requests), budgetFloor*budgetSeconds) {
		return false
	}
	current.retries[kind]++
	return true
}
