package http1

import (
	"bufio"
	"io"
	"net"
	"slices"
	"time"
)

// upgraded is a lane's connection after a 101. One goroutine may read it while another writes.
type upgraded struct {
	net.Conn
	early []byte // read ahead by the standard library
	in    input
}

// upgrade takes over an input, and lifts its connection's deadlines.
func upgrade(in *input) upgraded {
	u := upgraded{Conn: in.conn, in: *in}
	*in = input{}
	_ = u.SetDeadline(time.Time{})
	return u
}

func (u *upgraded) Read(p []byte) (int, error) {
	if len(u.early) == 0 {
		return u.in.Read(p)
	}
	n := copy(p, u.early)
	u.early = u.early[n:]
	return n, nil
}

func (u *upgraded) upgradedConn() *upgraded { return u }

func (u *upgraded) CloseWrite() error { return CloseWrite(u.Conn) }

// Upgraded returns the connection if the response has switched protocols, or else nil.
// It may be called once.
func (c *ClientConn) Upgraded() io.ReadWriteCloser {
	if !c.body.switched {
		return nil
	}
	if c.stopWatch != nil {
		c.stopWatch()
	}
	u := upgrade(&c.in)
	if b := c.body.buffered; b != nil {
		early, _ := b.Peek(b.Buffered())
		u.early = slices.Clone(early)
	}
	c.body.release()
	c.body.lastOnConn, c.stopWatch = true, nil
	return &u
}

// Hijacked is a client's connection on the lane, after a 101. The first head that is written
// to it gets the response's spelling.
type Hijacked struct {
	upgraded
	x *serverRequest
}

// Hijack is for [net/http.ResponseController]. Unlike net/http, the lane closes the connection
// when the handler returns, and the returned reader has nothing read ahead.
func (x *serverRequest) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x.stopWatching()
	x.peer.socket.unpark() // a tunnel parks it for itself
	x.hijacked = true
	x.conn.setOnHalt(x.cancel)
	conn := &Hijacked{upgrade(&x.conn.in), x}
	const least = 16
	return conn, bufio.NewReadWriter(bufio.NewReaderSize(conn, least), bufio.NewWriterSize(conn, least)), nil
}

func (h *Hijacked) Write(p []byte) (int, error) { return h.x.peer.tap.Send(h.Conn, p) }

// Parking returns the server's.
func (h *Hijacked) Parking() *Parking { return &h.x.conn.server.parking }

// Detach keeps the connection open, and its request valid and in progress, from the handler's
// return until Finish. The handler must call it. A forced shutdown calls interrupt.
func (h *Hijacked) Detach(interrupt func()) {
	h.x.detached = true
	h.x.conn.setOnHalt(interrupt)
}

// Finish runs the rest of a detached handler, and closes the connection.
func (h *Hijacked) Finish(rest func()) {
	c := h.x.conn
	defer c.close()
	defer func() {
		if cause := recover(); cause != nil {
			c.server.logPanic(cause)
		}
	}()
	rest()
}

func (c *serverConn) setOnHalt(f func()) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.onHalt = f
}
