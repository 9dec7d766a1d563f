package http1

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"
)

// watchAfter is how long a request runs before anyone checks that its client is
// still there. A check needs a goroutine, and most requests are over sooner.
const watchAfter = 50 * time.Millisecond

// watcher ends a request's context when its client leaves. It is started by the
// first call of the context's Done, and reads ahead once the body has been read. Where
// the kernel reports hang-ups, it reads only after one.
type watcher struct {
	ctx    context.Context
	cancel context.CancelFunc

	// mu also guards the connection's read deadline while a handler runs.
	mu          sync.Mutex
	inHandler   bool
	wanted      bool
	deadlineSet bool // by the handler, or for its first read of the body
	timer       *time.Timer
	done        chan struct{} // closed when the timer's function has returned
	ahead       [1]byte
	readAhead   int
}

type clientContext struct {
	context.Context
	x *serverRequest
}

func (c clientContext) Done() <-chan struct{} {
	c.x.mu.Lock()
	defer c.x.mu.Unlock()
	c.x.wanted = true
	c.x.scheduleWatch()
	return c.Context.Done()
}

func (c clientContext) Value(key any) any {
	if key == (peerKey{}) {
		return &c.x.peer
	}
	return c.Context.Value(key)
}

func (x *serverRequest) begin() {
	x.peer.tap.out.reset()
	x.reset(x.request.Close)
	x.mu.Lock()
	x.began, x.inHandler, x.wanted, x.deadlineSet = clock(), true, false, false
	x.mu.Unlock()
}

// considerWatch is called when the body ends, or the client hangs up.
func (x *serverRequest) considerWatch() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.scheduleWatch()
}

func (x *serverRequest) scheduleWatch() {
	switch {
	case !x.inHandler || !x.wanted || x.timer != nil || x.body.remaining.Load() > 0:
	case x.conn.hangUp.Load() == hangUpAwaited:
		x.setReadDeadline(time.Time{}) // it would wake the process for nothing
	default:
		x.done = make(chan struct{})
		x.timer = time.AfterFunc(watchAfter-time.Since(x.began), x.watch)
	}
}

func (x *serverRequest) watch() {
	defer close(x.done) // read now, since x.done can be replaced once x.timer is nil
	x.mu.Lock()
	reads := x.inHandler && !x.conn.subscribeToHangUp()
	if reads {
		x.setReadDeadline(time.Time{})
	} else {
		x.timer = nil
	}
	x.mu.Unlock()
	if !reads {
		return
	}
	// A byte is the start of a pipelined request, so the client is there.
	var err error
	if x.readAhead, err = x.conn.conn.Read(x.ahead[:]); x.readAhead == 0 && !isTimeout(err) {
		x.cancel()
	}
}

// The states of a connection's wait for a hang-up.
const (
	hangUpUnwatched int32 = iota
	hangUpAwaited
	hangUpPossible // it has come, or can't be waited for
)

// subscribeToHangUp reports whether the kernel will tell of a hang-up. Until that comes, no request
// on the connection needs a timer or a goroutine. That is not enough for TLS, where a client
// may leave with an alert alone and keep its socket open.
func (c *serverConn) subscribeToHangUp() bool {
	if c.in.direct == nil || !c.hangUp.CompareAndSwap(hangUpUnwatched, hangUpAwaited) {
		return false
	}
	awaited := c.server.parking.onHangUp(c.in.direct, func() {
		c.hangUp.Store(hangUpPossible)
		if x := c.current.Load(); x != nil {
			x.considerWatch()
		}
	})
	if !awaited {
		c.hangUp.Store(hangUpPossible)
	}
	return awaited
}

func (x *serverRequest) stopWatching() {
	x.mu.Lock()
	timer := x.timer
	x.inHandler, x.timer = false, nil
	x.mu.Unlock()
	if timer == nil || timer.Stop() {
		return
	}
	x.setReadDeadline(longAgo)
	<-x.done
	if in := &x.conn.in; x.readAhead > 0 {
		in.end += copy(in.room(), x.ahead[:])
		x.readAhead = 0
	}
}

// SetReadDeadline limits reads of the body, for [net/http.ResponseController].
func (x *serverRequest) SetReadDeadline(t time.Time) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.deadlineSet = true; x.body.remaining.Load() > 0 {
		x.setReadDeadline(t)
	}
	return nil
}

// beforeBodyRead replaces the deadline that was set for the head.
func (x *serverRequest) beforeBodyRead() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.deadlineSet {
		x.deadlineSet = true
		x.setReadDeadline(time.Now().Add(x.conn.server.opts.BodyTimeout))
	}
}

func (x *serverRequest) setReadDeadline(t time.Time) {
	x.conn.read.at = t
	_ = x.conn.conn.SetReadDeadline(t)
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }
