package pool

import (
	"math/bits"
	"slices"
	"time"
)

// Circuit is the state of a node's breaker.
type Circuit uint8

// The breaker states.
const (
	Closed   Circuit = iota // requests pass
	Open                    // requests go to better nodes, if there are any
	HalfOpen                // a few trials pass
)

func (c Circuit) String() string { return [...]string{"CLOSED", "OPEN", "HALF_OPEN"}[c] }

const (
	// trialLease frees a trial's slot, so that uploads can't jam recovery. It is
	// also how long the slots are kept for requests that can be retried.
	trialLease = time.Second
	// Each repeat doubles the time open, up to maxRecovery. A breaker that has
	// stayed closed for that long starts over.
	maxRecovery = time.Minute
	failingRun  = 5
)

// breaker is one node's circuit breaker. The pool decides when it opens, since
// that depends on the other nodes: see judge.go.
type breaker struct {
	circuit Circuit
	epoch   int // outcomes of attempts from an earlier epoch are ignored
	since   time.Time
	opens   int

	retryAt      time.Time   // while open
	trials       []time.Time // when each slot frees
	passedTrials int
	riskyTrialAt time.Time

	outcomes
	run      int       // failures in a row
	runSince time.Time // when the first of those was sent
	// proofs counts the requests that failed here and succeeded elsewhere, since
	// the last success.
	proofs                  int
	lastSuccess, lastStrain time.Time
	// neededUntil keeps a node that fails some requests in, as the others can't carry its share.
	neededUntil time.Time
}

// outcomes is a node's last 64, the latest in the lowest bit. A set bit is a failure.
type outcomes struct {
	bits  uint64
	count int
	last  time.Time
}

func (o *outcomes) add(failed bool, now time.Time) {
	if o.bits <<= 1; failed {
		o.bits |= 1
	}
	o.count, o.last = min(o.count+1, 64), now
}

// failures counts those among the last n, and says how many outcomes that is.
func (o *outcomes) failures(n int) (failures, of int) {
	return bits.OnesCount64(o.bits << (64 - n)), min(o.count, n)
}

func (o *outcomes) successesInARow() int { return min(bits.TrailingZeros64(o.bits), o.count) }

// failureRate estimates the rate since the failures began, leaning low while there are few.
func (o *outcomes) failureRate() float64 {
	return float64(bits.OnesCount64(o.bits)) / float64(bits.Len64(o.bits)+2)
}

func (b *breaker) switchTo(c Circuit, now time.Time) {
	b.circuit, b.since, b.passedTrials, b.trials = c, now, 0, nil
	b.riskyTrialAt = now.Add(trialLease)
	b.epoch++
}

func (b *breaker) open(now time.Time, rules *Breaker) {
	if b.circuit == Closed && now.Sub(b.since) > maxRecovery {
		b.opens = 0
	}
	b.retryAt = now.Add(b.recovery(rules))
	b.opens++
	b.switchTo(Open, now)
}

func (b *breaker) recovery(rules *Breaker) time.Duration {
	return max(min(rules.Recovery<<min(b.opens, 16), maxRecovery), rules.Recovery)
}

// hasten brings the next trial forward, and returns its time.
func (b *breaker) hasten() time.Time {
	if b.circuit != Open {
		return time.Time{}
	}
	b.retryAt = earlier(b.retryAt, b.since.Add(trialLease))
	return b.retryAt
}

// close forgets all but a few failures. One more opens it again, if the other nodes have none.
func (b *breaker) close(now time.Time, rules *Breaker) {
	for bits.OnesCount64(b.bits) >= rules.fewFailures() {
		b.bits &^= 1 << (bits.Len64(b.bits) - 1)
	}
	b.run = 0
	b.switchTo(Closed, now)
}

// fewFailures are enough to open a breaker if the other nodes have none.
func (b *Breaker) fewFailures() int { return (b.Failures + 1) / 2 }

// isFailing tells an open node that serves some requests from one that serves none.
func (b *breaker) isFailing() bool { return b.circuit != Closed && b.run >= failingRun }

// reset is for a node that has restarted.
func (b *breaker) reset() { *b = breaker{epoch: b.epoch + 1} }

// advance applies the changes that time has brought.
func (b *breaker) advance(now time.Time) {
	b.trials = slices.DeleteFunc(b.trials, func(free time.Time) bool { return !now.Before(free) })
	if b.circuit == Open && !now.Before(b.retryAt) {
		b.switchTo(HalfOpen, now)
	}
}

// nextTrial is when the breaker admits a request, if it is not closed.
func (b *breaker) nextTrial(retryable bool, rules *Breaker) time.Time {
	switch {
	case b.circuit == Open:
		return b.retryAt
	case len(b.trials) >= max(rules.HalfOpenRequests-b.passedTrials, 1): // an update can lower the number
		return b.trials[0]
	case retryable:
		return b.since
	}
	return b.riskyTrialAt
}

func (b *breaker) beginTrial(retryable bool, now time.Time) {
	b.trials = append(b.trials, now.Add(trialLease))
	if retryable {
		b.riskyTrialAt = now.Add(trialLease)
	}
}

func (b *breaker) endTrial(began time.Time) {
	if i := slices.IndexFunc(b.trials, began.Add(trialLease).Equal); i >= 0 {
		b.trials = slices.Delete(b.trials, i, i+1)
	}
}

func (b *breaker) recordSuccess(now time.Time, rules *Breaker) {
	b.add(false, now)
	b.run, b.proofs, b.lastSuccess = 0, 0, now
	// An open node gets a request only if no better one can take it.
	if b.passedTrials += count(b.circuit == HalfOpen); b.circuit == Open || b.passedTrials >= rules.HalfOpenRequests {
		b.close(now, rules)
	}
}
