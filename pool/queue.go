package pool

import (
	"cmp"
	"container/list"
	"context"
	"iter"
	"sync/atomic"
	"time"
)

// When this share of waiters give up, the queue serves the newest first: the
// oldest would give up too, before their responses came.
const overloadShare = 0.05

// queue has the requests that wait for a node to come back, or to have room.
type queue struct {
	waiters list.List    // of *waiter, in order of arrival
	retries list.List    // those that go last, as they began to wait: see [Pool.waitsLast]
	count   atomic.Int64 // of both, for a look without the lock
	woken   int          // requests that are on their way from here to a node
	blocked bool         // some waiter lacks nothing but room
	closed  bool
	total   uint64

	departures    float64       // the recent share of waiters that gave up
	departAfter   time.Duration // how long they had waited
	lastDeparture time.Time
	overloadUntil time.Time

	isGrowing  bool
	lengthThen int
	measuredAt time.Time
}

type waiter struct {
	req     *Request
	place   *list.Element // nil once woken
	woken   chan struct{}
	forRoom bool
	stuckIn uint64 // a view in which it has no candidate
}

func waiterAt(e *list.Element) *waiter {
	w, _ := e.Value.(*waiter)
	return w
}

func (q *queue) length() int { return int(q.count.Load()) }

func (q *queue) first() *waiter { return waiterAt(cmp.Or(q.waiters.Front(), q.retries.Front())) }

func (q *queue) add(w *waiter, last bool) {
	if q.count.Add(1); last {
		w.place = q.retries.PushBack(w)
		return
	}
	if back := q.waiters.Back(); back == nil || waiterAt(back).req.arrival < w.req.arrival {
		w.place = q.waiters.PushBack(w)
		return
	}
	// It has been out on an attempt, so its place is most often near the front.
	next := q.waiters.Front()
	for waiterAt(next).req.arrival < w.req.arrival {
		next = next.Next()
	}
	w.place = q.waiters.InsertBefore(w, next)
}

func (q *queue) remove(w *waiter) {
	if w.place != nil {
		q.count.Add(-1)
		q.waiters.Remove(w.place) // each list removes only its own
		q.retries.Remove(w.place)
		w.place = nil
	}
}

func (q *queue) wake(w *waiter) {
	q.remove(w)
	q.woken++
	w.req.woken = true
	close(w.woken)
}

// recordExit notes whether a request that waited was served, or its client gave up.
func (q *queue) recordExit(gaveUp bool, after time.Duration, now time.Time) {
	if q.departures *= 63.0 / 64; gaveUp {
		q.departures += 1.0 / 64
		q.departAfter, q.lastDeparture = average(q.departAfter, after), now
		if q.departures > overloadShare || now.Before(q.overloadUntil) {
			q.overloadUntil = now.Add(2 * q.departAfter)
		}
	}
}

// measure notes whether the queue grows although the nodes are kept busy. If it holds load
// that the pool has added, it then serves the newest first without waiting for clients to give up.
func (q *queue) measure(holdsExtra bool, now time.Time) {
	const period = 250 * time.Millisecond
	if now.Sub(q.measuredAt) >= period {
		q.isGrowing = holdsExtra && q.blocked && q.length() > q.lengthThen
		q.lengthThen, q.measuredAt = q.length(), now
	}
}

// isLong reports whether requests have been waiting for room for some time.
func (q *queue) isLong(now time.Time) bool {
	const long = 500 * time.Millisecond
	oldest := q.waiters.Front()
	return q.blocked && oldest != nil && waiterAt(oldest).forRoom && now.Sub(waiterAt(oldest).req.waitSince) > long
}

// inOrder yields the waiters in the order in which they should be served. Those
// that have outlasted the clients who give up are patient, and keep their turn.
func (q *queue) inOrder(now time.Time) iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		overloaded := now.Before(q.overloadUntil) || q.isGrowing
		var next *list.Element
		for e := q.waiters.Front(); e != nil; e = next {
			if next = e.Next(); overloaded && (q.departAfter == 0 || now.Sub(waiterAt(e).req.waitSince) < 2*q.departAfter) {
				break
			}
			if !yield(waiterAt(e)) {
				return
			}
		}
		for e := q.waiters.Back(); e != nil && overloaded; e = next {
			if next = e.Prev(); !yield(waiterAt(e)) {
				return
			}
		}
		for e := q.retries.Front(); e != nil; e = next {
			if next = e.Next(); !yield(waiterAt(e)) {
				return
			}
		}
	}
}

func (p *Pool) holdFor(req *Request) *Hold { return cmp.Or(req.Hold, &p.opts.Hold) }

// mayWait returns nil if the request should wait, for room or else for a node.
func (p *Pool) mayWait(req *Request, forRoom bool, now time.Time) error {
	limits := p.holdFor(req)
	switch {
	case limits.Timeout <= 0 && forRoom:
		return ErrNodesFull
	case limits.Timeout <= 0 || !forRoom && !p.worthWaiting(req, now):
		return ErrUnavailable
	case p.queue.closed || !now.Before(p.waitDeadline(req, now)):
		return ErrHoldEnded
	case p.queue.length() >= limits.MaxRequests && req.waitSince.IsZero():
		return ErrHoldFull
	}
	return nil
}

func (p *Pool) waitDeadline(req *Request, now time.Time) time.Time {
	since := earlier(req.waitSince, now)
	start := since
	if p.hold.inOutage {
		start = earlier(since, p.hold.outageSince)
	}
	deadline := start.Add(p.holdFor(req).Timeout)
	if req.MaxWait > 0 {
		deadline = earlier(deadline, since.Add(req.MaxWait))
	}
	return deadline
}

// wait queues the request until it should look for a node again. It releases
// the lock meanwhile, and returns the time at which it has it back.
func (p *Pool) wait(ctx context.Context, req *Request, forRoom bool, now time.Time) (time.Time, error) {
	q, w := &p.queue, &waiter{req: req, woken: make(chan struct{}), forRoom: forRoom}
	if req.woken {
		req.woken, q.woken = false, q.woken-1
	}
	if req.waitSince.IsZero() {
		req.waitSince = now
		q.total++
	}
	last := forRoom && p.waitsLast(req, now)
	q.add(w, last)
	defer q.remove(w) // after a panic in OnHold too
	if !forRoom && !p.view.checking {
		p.beginHold(now)
	}
	if p.dispatch(now); !p.ticking {
		nudge(p.wakeRun)
	}

	later, err, onHold := now, ctx.Err(), req.OnHold
	declinedFor := p.declinedFor(req)
	if last {
		declinedFor = min(declinedFor, maxLastWait)
	}
	// The deadline moves out when a node returns, and the waiter keeps its place.
	for left := p.waitDeadline(req, now).Sub(now); left > 0 && w.place != nil && err == nil; {
		p.sleep(ctx, w, min(left, declinedFor-later.Sub(now)), onHold)
		later, err, onHold = p.clock.Now(), ctx.Err(), nil
		if left = p.waitDeadline(req, later).Sub(later); left > 0 && err == nil && later.Sub(now) >= declinedFor {
			req.declined, req.held = nil, req.held+later.Sub(now)
			return later, nil
		}
	}
	req.held += later.Sub(now)
	if err != nil || !req.woken {
		p.hold.abandoned++
		q.recordExit(true, req.held, later)
		if p.recordStrain(w.forRoom); w.forRoom {
			p.reconsider(later)
			p.catchUp(later)
		}
	} else {
		p.hold.served++
	}
	return later, err
}

func (p *Pool) sleep(ctx context.Context, w *waiter, limit time.Duration, first func()) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	defer p.mu.Lock()
	p.mu.Unlock()
	if first != nil {
		first()
	}
	select {
	case <-w.woken:
	case <-timer.C:
	case <-ctx.Done():
	}
}

// dispatch wakes as many waiters as the nodes have room for. It passes over one
// that has no candidate of its own, so that it blocks nobody.
func (p *Pool) dispatch(now time.Time) {
	q := &p.queue
	if q.blocked = false; q.length() == 0 || len(p.view.best[retryable]) == 0 && p.view.recovering {
		return
	}
	room := p.room() - q.woken
	for w := range q.inOrder(now) {
		if q.blocked = room <= 0; q.blocked {
			return
		}
		if w.stuckIn != p.view.version && p.mayGo(w, now) {
			q.wake(w)
			room--
		}
	}
}

// mayGo reports whether a waiter has a node, or no more reason to wait for one. If
// its Accept panics it wakes, and meets the panic again on its own goroutine.
func (p *Pool) mayGo(w *waiter, now time.Time) (goes bool) {
	defer func() { goes = recover() != nil || goes }()
	candidates := p.candidates(w.req)
	if len(candidates) == 0 && p.worthWaiting(w.req, now) {
		w.stuckIn, w.forRoom = p.view.version, false
		return false
	}
	for _, n := range candidates {
		if p.roomOn(n, true, false) > 0 {
			return true
		}
	}
	return len(candidates) == 0
}

// endTurn gives up the room that was kept for a woken request.
func (p *Pool) endTurn(req *Request, now time.Time) {
	if req.woken {
		req.woken = false
		p.queue.woken--
		p.dispatch(now)
	}
}

func (p *Pool) wakeWaiters() {
	if p.queue.length() > 0 {
		now := p.clock.Now()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dispatch(now)
	}
}
