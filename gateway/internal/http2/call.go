package http2

import (
	"context"
	"net/http"
	"strconv"
	"time"

	wire "golang.org/x/net/http2"

	"example.com/poolgate/gateway/internal/http1"
)

// watchAfter is how long a call runs before it pays for watching its context. After a slow
// call the next is watched from its start, which costs less than a timer that fires.
const watchAfter = 25 * time.Millisecond

// Request is a request on the client lane.
type Request struct {
	Method, Scheme, Host, Target string
	// Header has no Host or Content-Length.
	Header http1.Fields
	// Length is the Content-Length to state, or -1 for none.
	Length int64
	// Body is the whole body, which is not read after [ClientStream.Release]. With
	// Streams, the body is instead sent by [ClientStream.Write] and [ClientStream.CloseWrite].
	Body    []byte
	Streams bool

	// ResponseTimeout limits the wait for the final head, from when the node last took some
	// of Body, and IdleTimeout each wait for a piece of the response. Zero has no end.
	ResponseTimeout, IdleTimeout time.Duration
	// Urgent makes the end of the context take effect at once.
	Urgent bool
	// Once means that it can't be sent again, so the connection is tested first.
	Once bool
}

func (r *Request) headerSize() int {
	const perField = 32
	size := len(":method:scheme:authority:path") + len(r.Method) + len(r.Scheme) + len(r.Host) + len(r.Target) + 4*perField
	for _, f := range r.Header {
		size += len(f.Name) + len(f.Value) + perField
	}
	return size
}

// ClientStream is one call. It must not be used after Release, except that one whose
// request streams may still be written to, with an error.
type ClientStream struct {
	stream
	client     *ClientConn
	header     http1.Fields
	trailerMap http.Header
	call
}

type call struct {
	ctx              context.Context
	began, watchFrom instant
	stopWatch        func() bool
	// shared means that another goroutine may have the stream, so it is not used again.
	shared bool

	method                       string
	responseTimeout, idleTimeout time.Duration
	movedAt                      instant
	firstBatch                   uint64

	interim   []http1.Response
	headBytes int
	status    int
	length    int64
}

// Open sends a request in the place that Reserve has kept. The stream must be released.
func (c *ClientConn) Open(ctx context.Context, r *Request) (*ClientStream, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Once {
		c.catchUp()
	}
	c.reserved--
	if tooLarge := uint64(r.headerSize()) > uint64(c.peer.headerBytes); tooLarge || !c.hasRoom() {
		if c.onNoStreams(); tooLarge {
			return nil, ErrHeaderTooLarge
		}
		return nil, ErrUnavailable
	}
	s, began := c.newStream(), now()
	s.call = call{
		ctx: ctx, began: began, watchFrom: began + watchAfter, shared: r.Streams, method: r.Method,
		responseTimeout: r.ResponseTimeout, idleTimeout: r.IdleTimeout, movedAt: began, firstBatch: c.batch,
	}
	if r.Urgent || c.slow {
		s.watchFrom = began
	}
	fields := append(s.header[:0], r.Header...)
	if r.Length >= 0 {
		fields = append(fields, http1.Field{Name: "Content-Length", Value: strconv.FormatInt(r.Length, 10)})
	}
	s.header = fields
	s.sendBlock(fields, ":method", r.Method, ":scheme", r.Scheme, ":authority", r.Host, ":path", r.Target)
	switch rest := s.sendSome(r.Body); {
	case len(rest) > 0:
		s.shared = true
		go s.sendRest(rest)
	case !r.Streams:
		s.sendEnd(nil)
	}
	c.flush()
	return s, nil
}

func (c *ClientConn) newStream() (s *ClientStream) {
	if last := len(c.spare) - 1; last >= 0 {
		s, c.spare = c.spare[last], c.spare[:last]
	} else {
		s = &ClientStream{client: c}
		s.init(&c.conn, s)
	}
	c.lastID = (c.lastID + 1) | 1
	c.draining = c.lastID == maxStreamID
	s.open(c.lastID)
	return s
}

// sendRest sends what the windows had no room for, while the caller waits for a response
// that may come first.
func (s *ClientStream) sendRest(body []byte) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	for len(body) > 0 {
		n := min(len(body), maxBatch)
		if s.send(body[:n], 0) != nil {
			return
		}
		body, s.movedAt = body[n:], now()
	}
	s.sendEnd(nil)
}

// Write sends a piece of a request that streams. It waits until the node takes it, or the call ends.
func (s *ClientStream) Write(p []byte) (int, error) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if err := s.send(p, 0); err != nil {
		return 0, err
	}
	s.c.flush()
	return len(p), nil
}

// CloseWrite ends a request that streams. The trailer may be empty.
func (s *ClientStream) CloseWrite(trailer http1.Fields) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if s.err == nil {
		s.sendEnd(trailer)
	}
}

// Interrupt resets the stream, unless it has closed. It may be called from any goroutine.
func (s *ClientStream) Interrupt() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.reset(wire.ErrCodeCancel, context.Canceled)
}

// Release ends the call.
func (s *ClientStream) Release() {
	c, interrupted := s.client, s.stopWatch != nil && !s.stopWatch()
	c.mu.Lock()
	defer c.mu.Unlock()
	s.reset(wire.ErrCodeCancel, context.Canceled)
	s.recycle()
	c.slow = s.stopWatch != nil && now()-s.began >= watchAfter
	if s.shared || interrupted || c.parked || c.err != nil {
		s.stopTimers()
		return
	}
	clear(s.trailerMap)
	s.call = call{}
	c.spare = append(c.spare, s)
}
