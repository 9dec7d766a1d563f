package http1

import (
	"net"
	"sync"
	"time"
)

// bufferSize is also the longest head that the lanes parse themselves.
const bufferSize = 16 << 10

// bulk is the size of a read after which more has most likely arrived.
const bulk = bufferSize / 2

var (
	inputBuffers  = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	outputBuffers = sync.Pool{New: func() any { return &output{b: make([]byte, 0, 2*bufferSize)} }}
)

// output collects bytes for one write.
type output struct{ b []byte }

func newOutput() *output {
	o, _ := outputBuffers.Get().(*output)
	return o
}

func (o *output) release() {
	o.b = o.b[:0]
	outputBuffers.Put(o)
}

// input is a read buffer that exists only while it has bytes in it, so that a
// connection that waits costs no buffer.
type input struct {
	conn   net.Conn
	direct *Socket // conn itself, if it is a plain raw socket

	buf        *[bufferSize]byte
	start, end int
	first      [1]byte
}

func newInput(conn net.Conn) input {
	in := input{conn: conn}
	if s, ok := conn.(*Socket); ok && s.raw != nil {
		in.direct = s
	}
	return in
}

func (in *input) buffered() int { return in.end - in.start }

// bytes is valid until the next fill or release.
func (in *input) bytes() []byte {
	if in.buf == nil {
		return nil
	}
	return in.buf[in.start:in.end]
}

// take consumes up to n buffered bytes, valid as for bytes.
func (in *input) take(n int64) []byte {
	b := in.bytes()
	b = b[:min(n, int64(len(b)))]
	in.start += len(b)
	return b
}

// room returns the free part of the buffer, which must not be full.
func (in *input) room() []byte {
	if in.buf == nil {
		in.buf, _ = inputBuffers.Get().(*[bufferSize]byte)
	}
	if in.start > 0 {
		in.start, in.end = 0, copy(in.buf[:], in.bytes())
	}
	return in.buf[in.end:]
}

func (in *input) releaseIfEmpty() {
	if in.buf != nil && in.start == in.end {
		inputBuffers.Put(in.buf)
		in.buf, in.start, in.end = nil, 0, 0
	}
}

// discard empties the buffer and gives it back.
func (in *input) discard() {
	in.take(bufferSize)
	in.releaseIfEmpty()
}

// fill waits for more bytes.
func (in *input) fill() error { return in.fillThrough(in.first[:]) }

// fillThrough is fill that over TLS waits with landing in place of the buffer, unless it is nil.
func (in *input) fillThrough(landing []byte) (err error) {
	var n int
	switch {
	case in.direct != nil:
		n, err = in.direct.read(nil, in)
	case in.buffered() > 0 || landing == nil:
		n, err = in.conn.Read(in.room())
	default:
		// TLS keeps the rest of the record for the next call.
		in.releaseIfEmpty()
		if n, err = in.conn.Read(landing); n > 0 {
			copy(in.room(), landing[:n])
		}
	}
	if in.end += n; n > 0 {
		return nil
	}
	return err
}

// fillAll is fill for bytes that are passed on at once. Over TLS, fill alone would
// yield the first byte of a record by itself.
func (in *input) fillAll() error {
	if in.direct != nil || in.buffered() > 0 {
		return in.fill()
	}
	if SocketOf(in.conn).raw == nil { // it has no read that does not wait
		return in.fillThrough(nil)
	}
	if err := in.fill(); err != nil {
		return err
	}
	in.fillNow()
	return nil
}

// fillNow is fill with no wait, and reports whether there was more.
func (in *input) fillNow() bool {
	n := in.readNow(in.room())
	in.end += n
	in.releaseIfEmpty()
	return n > 0
}

// readNow reads what has already arrived, past the buffer. After an error, the next read fails too.
func (in *input) readNow(p []byte) (n int) {
	if s := SocketOf(in.conn); s.raw != nil {
		s.noWait = true
		n, _ = in.conn.Read(p)
		s.noWait = false
	}
	return n
}

// Read drains the buffer, and then reads past it.
func (in *input) Read(p []byte) (int, error) {
	if in.buffered() > 0 {
		return copy(p, in.take(int64(len(p)))), nil
	}
	in.releaseIfEmpty()
	n, err := in.conn.Read(p)
	// TLS yields one record at a time, and a large one is seldom alone.
	for got := n; in.direct == nil && err == nil && got >= bulk && n < len(p); n += got {
		got = in.readNow(p[n:])
	}
	return n, err
}

var epoch = time.Now()

// clock is the time for deadlines. It reads one of the two clocks that time.Now does.
func clock() time.Time { return epoch.Add(time.Since(epoch)) }

// deadline moves a connection's deadline only when it is noticeably off. Each
// move costs a timer update, and a busy connection would make one per request.
type deadline struct{ at time.Time }

// after makes the deadline at least d from now, and reports whether it moved.
func (dl *deadline) after(now time.Time, d, slack time.Duration) bool {
	if left := dl.at.Sub(now); !dl.at.IsZero() && left >= d && left <= d+slack {
		return false
	}
	dl.at = now.Add(d + slack)
	return true
}

// slackFor is how late a timeout may be.
func slackFor(d time.Duration) time.Duration { return min(d/32, time.Second) }

// longAgo is a deadline that interrupts a call in progress.
var longAgo = time.Unix(1, 0)
