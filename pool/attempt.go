package pool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrAbandoned is the cause with which the pool ends an attempt's context.
var ErrAbandoned = errors.New("left for another node, as this one stopped responding")

// Attempt is one try on one node, and the lease that counts it as in flight
// there. [Pool.Acquire] makes it, [Attempt.Settle] records how it went, and
// [Attempt.Release] ends it. It keeps its address until its request is reset.
type Attempt struct {
	// Number counts from 1.
	Number int
	Node   *Node
	// PickedBy names the strategy or the rule that chose the node.
	PickedBy string
	// Held is how long the request waited just before this attempt.
	Held  time.Duration
	Start time.Time

	// Settle sets the rest.
	Verdict Verdict
	Took    time.Duration
	// Decision says why there was or was not a retry. It is empty after a success.
	Decision string
	// Cut says why the response did not arrive whole. The caller may set it before
	// Release, for an [EndObserver].
	Cut Class

	request *Request
	opts    *Options // as they were when it began
	earlier *Attempt // of the same request
	ctx     lazyContext

	// The pool's lock guards these.
	ticket     ticket
	outrun     bool // by the other attempt of a hedged request
	movable    bool // the request could be retried if the pool gave up on it
	abandoned  bool
	prev, next *Attempt

	settled, leased, released bool
}

// Context is the request's context, narrowed to this attempt. The pool ends it
// with the cause [ErrAbandoned] if the node stops responding before the attempt
// is settled, provided that the request can be retried on another. It also ends
// when the attempt is released.
func (a *Attempt) Context() context.Context { return &a.ctx }

// Release ends the lease and the context. An attempt that was not settled counts
// neither for nor against its node. A second call does nothing.
func (a *Attempt) Release() {
	if a.released {
		return
	}
	a.released = true
	a.endLease()
	a.ctx.cancel(context.Canceled)
}

func (a *Attempt) endLease() {
	if !a.leased {
		return
	}
	p := a.Node.pool
	if !a.settled {
		now := p.clock.Now()
		a.Verdict, a.Took = Verdict{Sent: true, Err: context.Canceled, Class: Canceled, Outcome: Neutral}, now.Sub(a.Start)
		if a.outrun {
			a.Verdict.Err = errOutrun
		}
		p.settle(a, retryProposal{}, now)
	}
	a.leased = false
	a.Node.active.Add(-1)
	p.wakeWaiters()
	for _, hook := range a.hooks() {
		observeEnd(hook, a.request, a)
	}
}

// pendingList is a node's attempts that are not settled yet, oldest first.
type pendingList struct {
	first, last  *Attempt
	count, onTop int
}

func (l *pendingList) add(a *Attempt) {
	if a.prev = l.last; l.last == nil {
		l.first = a
	} else {
		l.last.next = a
	}
	l.last = a
	l.count, l.onTop = l.count+1, l.onTop+count(a.ticket.onTop)
}

func (l *pendingList) remove(a *Attempt) {
	if a.prev == nil {
		l.first = a.next
	} else {
		a.prev.next = a.next
	}
	if a.next == nil {
		l.last = a.prev
	} else {
		a.next.prev = a.prev
	}
	a.prev, a.next = nil, nil
	l.count, l.onTop = l.count-1, l.onTop-count(a.ticket.onTop)
}

// lazyContext is [context.WithCancelCause] that allocates only once something
// waits on it. Most attempts end before anything does.
type lazyContext struct {
	parent context.Context
	ended  atomic.Bool

	mu          sync.Mutex
	cause       error
	inner       context.Context
	cancelInner context.CancelCauseFunc
}

func (c *lazyContext) Deadline() (time.Time, bool) { return c.parent.Deadline() }
func (c *lazyContext) Done() <-chan struct{}       { return c.context().Done() }
func (c *lazyContext) Value(key any) any           { return c.context().Value(key) }

func (c *lazyContext) Err() error {
	if c.ended.Load() || c.parent.Err() != nil {
		return c.context().Err()
	}
	return nil
}

func (c *lazyContext) context() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner == nil {
		if c.inner, c.cancelInner = context.WithCancelCause(c.parent); c.cause != nil {
			c.cancelInner(c.cause)
		}
	}
	return c.inner
}

func (c *lazyContext) cancel(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == nil {
		c.ended.Store(true) // first, since Err must not be nil once Done is closed
		if c.cause = cause; c.inner != nil {
			c.cancelInner(cause)
		}
	}
}

// inUse reports whether another goroutine may still hold the context.
func (c *lazyContext) inUse() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inner != nil
}
