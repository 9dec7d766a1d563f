package http1

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// The phases of a connection, for a shutdown to tell which it may close.
const (
	waiting int32 = iota
	waitingLong
	busy
	closed
)

const (
	// maxDiscard is the most of an unread body that is worth a connection.
	maxDiscard = 256 << 10
	// lingerTime lets a client that is still sending read its response. Closing
	// on unread bytes sends a reset, which can overtake that response.
	lingerTime = 2 * time.Second
	// parkAfter this long idle, a connection gives up its objects and its stack.
	parkAfter = 50 * time.Millisecond
)

// serverConn is a client's connection on the lane.
type serverConn struct {
	server *Server
	conn   net.Conn
	tls    *tls.ConnectionState
	remote string
	phase  atomic.Int32
	used   atomic.Bool // it has begun a request
	http2  HTTP2Conn   // set under the server's lock, once that lane has taken over
	onHalt func()      // set under that lock too, for a tunnel

	in          input
	read, write deadline
	afterPost   bool
	// pipelines means that the client has sent a request before it had the last response.
	pipelines bool

	// current is nil while the connection is idle.
	current atomic.Pointer[serverRequest]
	hangUp  atomic.Int32 // see [serverConn.subscribeToHangUp]
}

func (c *serverConn) start(proxied bool) {
	opts := &c.server.opts
	if proxied {
		if err := c.takeProxyHeader(); err != nil {
			c.server.log.Debug("the PROXY protocol header was not read", "error", err)
			c.close()
			return
		}
	}
	if secure, ok := c.conn.(*tls.Conn); ok {
		_ = secure.SetDeadline(time.Now().Add(opts.HeaderTimeout))
		if err := secure.Handshake(); err != nil {
			c.server.log.Debug("TLS handshake failed", "error", err)
			c.close()
			return
		}
		state := secure.ConnectionState()
		c.tls = &state
	}
	if !opts.Lane || c.speaksHTTP2() {
		c.handOff()
		return
	}
	c.remote = c.conn.RemoteAddr().String()
	c.resume(opts.HeaderTimeout)
}

// resume waits for a request while it holds as little memory as possible.
func (c *serverConn) resume(wait time.Duration) {
	began := time.Now()
	c.readWithin(began, wait, 0)
	if c.in.fill() != nil {
		c.close()
		return
	}
	c.pipelines = c.pipelines || c.used.Load() && time.Since(began) < time.Millisecond
	c.serve()
}

// serve answers requests while they keep coming. At least a byte is buffered.
func (c *serverConn) serve() {
	GrowStack()
	x := newServerRequest(c)
	defer x.cancel()
	c.current.Store(x)
	defer c.current.CompareAndSwap(x, nil)
	endResponse := func() bool { return x.flushPending() == nil && c.phase.CompareAndSwap(busy, waiting) }
	for served := 0; c.phase.Swap(busy) != closed; served++ {
		if !c.used.Load() {
			c.used.Store(true)
		}
		head, err := c.readHead()
		if err != nil {
			break
		}
		if head != "" && x.parse(head) {
			x.peer.request.learnIf(x.respelled, c.in.take(int64(len(head))))
			c.in.releaseIfEmpty()
			if c.afterPost = x.request.Method == http.MethodPost; !c.response(x) {
				break
			}
		} else if !c.skipStrayLineEnd() {
			if c.refuseFragment() {
				break
			}
			c.handOff()
			return
		}
		if c.in.buffered() > 0 {
			if c.pipelines = true; x.flushPending() != nil {
				break
			}
			continue
		}

		idle := c.server.opts.IdleTimeout
		brief := min(parkAfter, idle/2)
		c.readWithin(clock(), brief, brief)
		if err := c.awaitRequest(endResponse, served > 0 && x.out != nil); isTimeout(err) {
			go c.resume(idle) // a new goroutine has a small stack
			return
		} else if err != nil {
			break
		}
	}
	if !x.detached {
		c.close()
	}
}

// awaitRequest ends a response and waits for more bytes. A client that still waits for that end
// has sent none yet, so on a busy connection no read looks for them. If that is wrong they
// are found at the brief deadline, once.
func (c *serverConn) awaitRequest(endResponse func() bool, isAwaited bool) error {
	if s := c.in.direct; s != nil && isAwaited && !c.pipelines {
		s.prompt = endResponse
		err := c.in.fill()
		if s.prompt == nil {
			if err == nil && c.in.buffered() == 0 {
				return net.ErrClosed
			}
			return err
		}
		s.prompt = nil // the read failed before it began
	}
	if !endResponse() {
		return net.ErrClosed
	}
	return c.in.fill()
}

// skipStrayLineEnd drops what some clients send after a POST's body (RFC 9112
// §2.2), as much of it as net/http would.
func (c *serverConn) skipStrayLineEnd() (skipped bool) {
	b := c.in.bytes()
	stray := min(len(b)-len(bytes.TrimLeft(b, "\r\n")), 4)
	if !c.afterPost || stray == 0 {
		return false
	}
	c.afterPost = false
	c.in.take(int64(stray))
	return true
}

// readHead returns the next head without consuming it, or "" for one that is
// too long or plainly not for the lane.
func (c *serverConn) readHead() (string, error) {
	limit, timed := min(bufferSize, c.server.opts.MaxHeaderBytes), false
	for scanned := 0; ; {
		b := c.in.bytes()
		if n := headLength(b, scanned); n > 0 && n <= limit {
			return string(b[:n]), nil
		}
		if i := bytes.IndexByte(b, '\n'); len(b) >= limit || i >= 0 && !bytes.HasSuffix(b[:i], []byte(" HTTP/1.1\r")) {
			return "", nil
		}
		// TLS yields one byte first, which says nothing about a client's pace.
		if !timed && (c.tls == nil || len(b) > 1 || c.read.at.IsZero()) {
			c.readWithin(time.Now(), c.server.opts.HeaderTimeout, 0)
			timed = true
		}
		scanned = len(b)
		if err := c.in.fill(); !timed && isTimeout(err) {
			c.read.at = time.Time{}
		} else if err != nil {
			return "", err
		}
	}
}

// response runs the handler, and reports whether the connection can go on. If so, the
// end of the response may still have to be flushed.
func (c *serverConn) response(x *serverRequest) bool {
	x.begin()
	completed := c.runHandler(x, &x.request)
	x.stopWatching()
	if !completed || x.hijacked {
		return false
	}
	whole, unread := x.finish(), x.body.remaining.Load()
	if unread -= int64(len(c.in.take(unread))); whole && unread == 0 && !x.closeAfter {
		return true
	}
	if x.flushPending() != nil || !whole || unread == 0 {
		return false
	}
	if !x.closeAfter {
		c.readWithin(time.Now(), c.server.opts.BodyTimeout, 0)
		_, err := io.CopyN(io.Discard, &c.in, unread)
		return err == nil
	}
	_ = CloseWrite(c.conn)
	c.readWithin(time.Now(), lingerTime, 0)
	_, _ = io.Copy(io.Discard, &c.in)
	return false
}

func (c *serverConn) runHandler(w http.ResponseWriter, r *http.Request) (completed bool) {
	defer func() {
		if !completed {
			c.server.logPanic(recover())
		}
	}()
	c.server.handler.ServeHTTP(w, r)
	return true
}

func (s *Server) logPanic(cause any) {
	if cause != http.ErrAbortHandler { //nolint:errorlint // a panic's value, compared as net/http does
		s.log.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack()))
	}
}

func (c *serverConn) readWithin(now time.Time, d, slack time.Duration) {
	if c.read.after(now, d, slack) {
		_ = c.conn.SetReadDeadline(c.read.at)
	}
}

func (c *serverConn) writeWithin(now time.Time, d time.Duration) {
	if c.write.after(now, d, slackFor(d)) {
		_ = c.conn.SetWriteDeadline(c.write.at)
	}
}

// handOff passes on a connection that the HTTP/1.1 lane does not take.
func (c *serverConn) handOff() {
	isHTTP2 := c.speaksHTTP2()
	switch {
	case isHTTP2 && !c.awaitPreface(), c.phase.Swap(busy) == closed:
		c.close()
	case isHTTP2 && c.server.opts.Lane && c.server.http2 != nil:
		c.takeOver()
	default:
		c.server.handOff(c.resumed())
		c.server.forget(c)
	}
}

func (c *serverConn) close() {
	_ = c.conn.Close()
	c.in.discard()
	c.server.forget(c)
}
