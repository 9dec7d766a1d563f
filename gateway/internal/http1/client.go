package http1

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"time"
)

// MaxBody is the largest body for [ClientConn.RoundTrip], which does not read while
// it writes, so a request has to fit the buffers between it and the node.
const MaxBody = 64 << 10

// briefWait is how long a request waits for its node before it watches its context.
const briefWait = watchAfter / 2

// Request is a request with a buffered body.
type Request struct {
	Method, Target, Host string
	// Header has no Host, Content-Length or Transfer-Encoding.
	Header Fields
	// Spelling may be nil.
	Spelling *Spelling
	// Body is nil for none, which differs from an empty one.
	Body []byte
	// Chunked sends a body that is not empty as one chunk, with no length.
	Chunked bool
	// Upgrade, unless empty, is the protocol to ask for. See [ClientConn.Upgraded].
	Upgrade string

	// ResponseTimeout limits the wait for the final head, and IdleTimeout each
	// wait for a piece of the body.
	ResponseTimeout, IdleTimeout time.Duration
	// Urgent makes the end of the context take effect at once.
	Urgent bool
	// OnInformational, if set, receives each 1xx response.
	OnInformational func(status int, header Fields)
}

// ClientConn is a connection on the client lane. It runs one request at a time,
// on the caller's goroutine, and has none of its own.
type ClientConn struct {
	conn net.Conn
	in   input
	used bool
	slow bool // the last request was watched, and outlasted briefWait

	read, write deadline

	// The request in progress.
	ctx         context.Context
	began       time.Time
	headBy      time.Time // zero once the head is in
	idleTimeout time.Duration
	// A request starts with a brief deadline and no other means to end it. Only
	// if that passes does it pay for watching its context. After a slow request the
	// next is watched from its start, which costs less than a deadline that passes.
	stopWatch func() bool
	heard     bool

	body     clientBody
	spelling Spelling
}

// NewClientConn takes over a [Socket], or a TLS connection on one.
func NewClientConn(conn net.Conn) *ClientConn {
	return &ClientConn{conn: conn, in: newInput(conn)}
}

// RoundTrip sends a request and reads the head of its response, whose body is
// then read from the connection until [ClientConn.Finish]. With [ErrStale]
// nothing was sent. A passed timeout is [os.ErrDeadlineExceeded]. If the context
// ends, the connection is closed.
func (c *ClientConn) RoundTrip(ctx context.Context, req *Request, resp *Response) error {
	now := clock()
	c.ctx, c.idleTimeout, c.heard = ctx, req.IdleTimeout, false
	c.began, c.headBy = now, now.Add(req.ResponseTimeout)
	c.body = clientBody{}
	if req.Urgent || c.slow {
		c.stopWatch = context.AfterFunc(ctx, c.Interrupt)
		c.readWithin(now, req.ResponseTimeout, 0)
	} else {
		brief := min(briefWait, req.ResponseTimeout/2, req.IdleTimeout/2)
		c.readWithin(now, brief, brief)
	}

	out := newOutput()
	out.b = req.Spelling.apply(req.appendTo(out.b), 0)
	AwaitTurn(len(out.b))
	writeErr := c.send(out.b, now)
	out.release()
	if writeErr != nil && ctx.Err() != nil {
		return ctx.Err() // the watch may have closed the connection, which says nothing of the node
	}
	if writeErr == ErrStale || isTimeout(writeErr) { //nolint:errorlint // never wrapped
		return writeErr
	}
	c.used = true
	// A node may refuse a request and close before it has read all of it, so
	// there can be a response even after a failed write.
	err := c.ReadHead(req, resp)
	c.body.lastOnConn = c.body.lastOnConn || writeErr != nil
	return err
}

// ReadHead reads the head of the final response, after [ClientConn.Open].
func (c *ClientConn) ReadHead(req *Request, resp *Response) error {
	err := c.readResponse(req, resp)
	c.headBy = time.Time{}
	return err
}

// appendHead leaves out the framing and the empty line.
func (r *Request) appendHead(b []byte) []byte {
	b = append(append(append(b, r.Method...), ' '), r.Target...)
	b = appendField(append(b, " HTTP/1.1\r\n"...), "Host", r.Host)
	b = r.Header.appendTo(b)
	if r.Upgrade != "" {
		b = appendField(append(b, "Connection: Upgrade\r\n"...), "Upgrade", r.Upgrade)
	}
	return b
}

// appendFraming ends the head of a body, which has chunks if its length is -1.
func appendFraming(b []byte, length int64) []byte {
	if length < 0 {
		return append(b, "Transfer-Encoding: chunked\r\n\r\n"...)
	}
	return append(strconv.AppendInt(append(b, "Content-Length: "...), length, 10), "\r\n\r\n"...)
}

func (r *Request) appendTo(b []byte) []byte {
	b, length := r.appendHead(b), int64(len(r.Body))
	switch {
	case r.Chunked && length > 0:
		return append(append(appendChunkSize(appendFraming(b, -1), length), r.Body...), "\r\n0\r\n\r\n"...)
	case r.Body != nil || StatesLength(r.Method):
		return append(appendFraming(b, length), r.Body...)
	}
	return append(b, "\r\n"...)
}

// StatesLength reports whether a method's requests state a length even of nothing (RFC 9110 §8.6).
func StatesLength(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
}

// send writes a request, unless the connection has gone stale while idle.
func (c *ClientConn) send(request []byte, now time.Time) error {
	if s := c.in.direct; s != nil && c.used {
		// This read sends the request, and most often gets the response too.
		s.unsent = request
		err := c.in.fill()
		unsent := s.unsent
		s.unsent = nil
		if len(unsent) == 0 {
			c.heard = c.in.buffered() > 0
			return nil // the next read meets the end of the connection again
		}
		if err == ErrStale { //nolint:errorlint // never wrapped
			return err
		}
		if err != nil && !s.Quiet() { // the brief deadline passed before the read began
			return ErrStale
		}
		request = unsent
	} else if c.used && !c.quiet() {
		return ErrStale
	}
	if limit := c.headBy.Sub(now); c.write.after(now, limit, slackFor(limit)) {
		_ = c.conn.SetWriteDeadline(c.write.at)
	}
	_, err := c.conn.Write(request)
	return err
}

// quiet reads through TLS, which may hold bytes that the socket no longer shows.
func (c *ClientConn) quiet() bool {
	s := SocketOf(c.conn)
	s.noWait = true
	n, err := c.conn.Read(c.in.first[:])
	s.noWait = false
	return n == 0 && isTimeout(err) && (err == errWouldBlock || s.Quiet()) //nolint:errorlint // a sentinel of the socket's
}

// await runs a read of the connection under the request's timeouts and context.
func (c *ClientConn) await(read func() error) error {
	if c.stopWatch == nil {
		if err := read(); !isTimeout(err) {
			return err
		}
		c.stopWatch = context.AfterFunc(c.ctx, c.Interrupt)
	}
	now := clock()
	limit, slack := c.idleTimeout, slackFor(c.idleTimeout)
	if !c.headBy.IsZero() {
		limit, slack = c.headBy.Sub(now), 0
	}
	c.readWithin(now, limit, slack)
	return read()
}

func (c *ClientConn) readWithin(now time.Time, d, slack time.Duration) {
	if c.read.after(now, d, slack) {
		_ = c.conn.SetReadDeadline(c.read.at)
	}
}

// Heard reports whether any byte of a response to the last request arrived.
func (c *ClientConn) Heard() bool { return c.heard }

// Finish ends a request, and reports whether the connection can take another.
// If not, it has been closed.
func (c *ClientConn) Finish() (reusable bool) {
	reusable = c.body.release() && c.in.buffered() == 0
	if c.stopWatch != nil && !c.stopWatch() {
		reusable = false
	}
	c.slow = c.stopWatch != nil && time.Since(c.began) >= briefWait
	c.ctx, c.stopWatch = nil, nil
	c.in.discard()
	if !reusable {
		c.Interrupt()
	}
	return reusable
}

// Interrupt closes the connection. It may be called from any goroutine.
func (c *ClientConn) Interrupt() { _ = SocketOf(c.conn).Close() }
