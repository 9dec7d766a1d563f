package http1

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"
)

// forever is a timeout that does not pass.
const forever = 100 * 365 * 24 * time.Hour

var errWrongLength = errors.New("the request's body does not have its stated length")

// Upload is the body of a request that streams. One goroutine writes it, while
// another reads the response.
type Upload struct {
	conn    net.Conn
	direct  *Socket // conn itself, if it is a plain raw socket
	chunked bool
	owed    int64 // of the stated length
}

// Open sends the head of a request whose body follows, in chunks if its length is -1.
// It ignores the request's Body and timeouts: only the end of the context ends a wait,
// by closing the connection. With [ErrStale] nothing was sent. After any other error a
// response may still come, so go on with [ClientConn.ReadHead].
func (c *ClientConn) Open(ctx context.Context, req *Request, length int64) (*Upload, error) {
	c.began = clock()
	c.ctx, c.idleTimeout, c.headBy, c.heard = ctx, forever, c.began.Add(forever), false
	c.body, c.read, c.write = clientBody{}, deadline{}, deadline{}
	_ = c.conn.SetDeadline(time.Time{})
	if c.used && !c.quiet() {
		return nil, ErrStale
	}
	c.used, c.stopWatch = true, context.AfterFunc(ctx, c.Interrupt)

	out := newOutput()
	defer out.release()
	out.b = req.Spelling.apply(appendFraming(req.appendHead(out.b), length), 0)
	_, err := c.conn.Write(out.b)
	return &Upload{conn: c.conn, direct: c.in.direct, chunked: length < 0, owed: length}, err
}

// Write sends p at once, as one chunk if the body has chunks.
func (u *Upload) Write(p []byte) (n int, err error) {
	switch {
	case len(p) == 0:
	case u.chunked:
		err = u.writeChunk(p)
	case int64(len(p)) > u.owed:
		err = errWrongLength
	default:
		u.owed -= int64(len(p))
		err = writeGathered(u.conn, p)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (u *Upload) writeChunk(p []byte) (err error) {
	out := newOutput()
	defer out.release()
	out.b = appendChunkSize(out.b, int64(len(p)))
	switch {
	case len(out.b)+len(p)+len(lineEnd) <= cap(out.b):
		out.b = append(append(out.b, p...), lineEnd...)
		_, err = u.conn.Write(out.b)
	case u.direct != nil:
		_, err = (&net.Buffers{out.b, p, lineEnd}).WriteTo(u.direct.Conn) // in one system call
	default:
		for _, part := range [][]byte{out.b, p, lineEnd} {
			if err = writeGathered(u.conn, part); err != nil {
				break
			}
		}
	}
	return err
}

// End completes the body. A trailer goes only with chunks.
func (u *Upload) End(trailer Fields) error {
	if !u.chunked {
		if u.owed > 0 {
			return errWrongLength
		}
		return nil
	}
	out := newOutput()
	defer out.release()
	out.b = append(trailer.appendTo(appendChunkSize(out.b, 0)), lineEnd...)
	_, err := u.conn.Write(out.b)
	return err
}

var lineEnd = []byte("\r\n")

func appendChunkSize(b []byte, size int64) []byte {
	return append(strconv.AppendInt(b, size, 16), "\r\n"...)
}
