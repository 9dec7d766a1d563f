package http1

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// fullPreface starts every HTTP/2 connection (RFC 9113 §3.4), and http2Preface is
// enough of it to tell one.
const (
	http2Preface = "PRI * HTTP/2"
	fullPreface  = http2Preface + ".0\r\n\r\nSM\r\n\r\n"
)

// HTTP2Conn is a connection that the HTTP/2 lane serves.
type HTTP2Conn interface {
	// Retire asks the client to leave, and ends the connection after its last request.
	Retire()
	// CloseIfUnused is [Server.CloseUnused] for this connection.
	CloseIfUnused()
	// Busy returns the number of requests in progress.
	Busy() int
}

// ServeHTTP2With gives the server its HTTP/2 lane, before it has any connection. The
// function must return at once.
func (s *Server) ServeHTTP2With(lane func(*Accepted) HTTP2Conn) { s.http2 = lane }

// Accepted is a connection whose HTTP/2 preface has been read.
type Accepted struct {
	Conn  net.Conn
	Input Input
	// Context is the parent of those of its requests. It never ends.
	Context context.Context

	c *serverConn
}

// Options returns the server's.
func (a *Accepted) Options() ServerOptions { return a.c.server.opts }

// Handle runs the server's handler, and reports whether that returned without a panic.
func (a *Accepted) Handle(w http.ResponseWriter, r *http.Request) (completed bool) {
	r.RemoteAddr, r.TLS = a.c.remote, a.c.tls
	if refuseIllFormed(w, r) {
		return true
	}
	return a.c.runHandler(w, r)
}

// Done says that the connection is closed, and that its handlers have returned.
func (a *Accepted) Done() { a.c.server.forget(a.c) }

func (c *serverConn) speaksHTTP2() bool {
	return c.tls != nil && c.tls.NegotiatedProtocol == "h2" || bytes.HasPrefix(c.in.bytes(), []byte(http2Preface))
}

// awaitPreface reports whether the preface has come, and leaves it unread. net/http
// sees no TLS, and so would take anything else for HTTP/1 even after ALPN has chosen h2.
func (c *serverConn) awaitPreface() bool {
	c.readWithin(time.Now(), c.server.opts.HeaderTimeout, 0)
	for {
		b := c.in.bytes()
		n := min(len(b), len(fullPreface))
		if matches := string(b[:n]) == fullPreface[:n]; !matches || n == len(fullPreface) {
			return matches
		}
		if c.in.fill() != nil {
			return false
		}
	}
}

// takeOver gives the connection to the HTTP/2 lane. The server still lists it.
func (c *serverConn) takeOver() {
	c.in.take(int64(len(fullPreface)))
	_ = c.conn.SetWriteDeadline(time.Time{})
	ctx := context.WithValue(context.Background(), peerKey{}, &Peer{socket: SocketOf(c.conn)})
	accepted := &Accepted{Conn: c.conn, Input: Input{c.in}, Context: ctx, c: c}
	c.in, c.remote = input{}, c.conn.RemoteAddr().String()
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.http2 = c.server.http2(accepted)
}

// Input is a connection's read buffer, which exists only while it has bytes in it.
type Input struct{ input }

// NewInput is for a [Socket], or TLS on one.
func NewInput(conn net.Conn) Input { return Input{newInput(conn)} }

// Buffered returns how many bytes Read has without a wait.
func (in *Input) Buffered() int { return in.buffered() }

// Fill waits for more bytes. Over TLS it waits with landing in place of its buffer, and so
// gets no more than fit there. Pass nil if bytes are known to be coming.
func (in *Input) Fill(landing []byte) error { return in.fillThrough(landing) }

// HasRecords reports whether there is TLS, whose own buffer makes short reads past this one cheap.
func (in *Input) HasRecords() bool {
	_, secure := in.conn.(*tls.Conn)
	return secure
}

// Discard empties the buffer, and returns how much was in it.
func (in *Input) Discard() int {
	n := len(in.take(bufferSize))
	in.releaseIfEmpty()
	return n
}
