package http2

import (
	"cmp"
	"errors"
	"net"
	"sync"
	"time"

	wire "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"example.com/poolgate/gateway/internal/http1"
)

// The protocol's own numbers (RFC 9113 §6.5.2 and §6.9).
const (
	maxFrame      = 16 << 10
	tableSize     = 4096
	defaultWindow = 1<<16 - 1
	maxWindow     = 1<<31 - 1
	maxStreamID   = 1<<31 - 1
)

const (
	// streamWindow is how much of a body may wait for its reader. It alone bounds memory:
	// connWindow is given back as bytes arrive, so that no stream can stall another.
	streamWindow = 256 << 10
	connWindow   = 64 << 20
	// lingerTime lets a peer that is still sending read what it was sent last.
	lingerTime = time.Second
)

// side is what differs between a server's connection and a client's. Every method
// but onClosed is called with the lock held.
type side interface {
	// onUnknownStream takes a header block for a stream that is not open.
	onUnknownStream(*block) error
	onGoAway(*wire.GoAwayFrame)
	onFirstSettings()
	onPingAck()
	// onNoStreams follows the end of the last stream, and onIdleTimeout a long time with none.
	onNoStreams()
	onIdleTimeout()
	// onPark asks for all that is kept only for speed to be dropped.
	onPark()
	onClosed()
}

// limits are fixed for a connection's life. A timeout of zero has no end.
type limits struct {
	// header limits the time that a header block takes to arrive, and body that of any
	// other frame and of each write to the socket.
	header, body, idle time.Duration
	headerBytes        int
	// window is the most that a stream's window grows to.
	window int
}

// conn is the part of a connection that both sides share.
type conn struct {
	side   side
	socket net.Conn
	limits limits

	mu sync.Mutex
	// err is why the connection has ended. No frame is read or queued after that.
	err     error
	streams map[uint32]*stream
	// lastID is the highest id that the client has used, and lastServed the highest that this side has acted on.
	lastID, lastServed uint32
	// timer waits for the idle timeout, and once err is set, for the close.
	timer          *time.Timer
	idleSince      instant
	lingerBy       instant
	parked, closed bool

	peer       settings
	sendWindow int64
	shutAt     instant // when sendWindow last ran out
	received   int     // bytes of DATA since the last WINDOW_UPDATE for the connection
	lastReset  uint32
	peerFault  error     // from a GOAWAY, which says more than the end of the socket does
	throttle   *throttle // nil if the peer is trusted

	reader
	writer
}

// settings are the peer's.
type settings struct {
	known                bool
	window               int64
	streams, headerBytes uint32
}

func (c *conn) init(s side, socket net.Conn, in http1.Input, l limits) {
	c.side, c.socket, c.in, c.limits = s, socket, in, l
	c.peer = settings{window: defaultWindow, streams: 1000, headerBytes: 1<<32 - 1}
	c.sendWindow, c.idleSince = defaultWindow, now()
	c.hasOutput.L = &c.mu
	c.batch = 1
	c.control = wire.NewFramer(controlQueue{c}, nil)
	c.hpack = hpack.NewEncoder(outputQueue{c})
	c.decoder = hpack.NewDecoder(tableSize, c.onField)
	c.decoder.SetMaxStringLength(c.maxBlock())
}

// greet sends this side's settings, and starts the idle timeout.
func (c *conn) greet(own wire.Setting) {
	_ = c.control.WriteSettings(own,
		wire.Setting{ID: wire.SettingInitialWindowSize, Val: streamWindow},
		wire.Setting{ID: wire.SettingMaxHeaderListSize, Val: uint32(c.limits.headerBytes)})
	_ = c.control.WriteWindowUpdate(0, connWindow-defaultWindow)
	c.timer = time.AfterFunc(c.limits.idle, c.onTimer)
}

func (c *conn) onTimer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.idleSince + c.limits.idle - now()
	switch {
	case c.err != nil && c.writing: // the writer sets the timer when it is done
	case c.err != nil && now() < min(max(c.heardAt, c.deliveredBy)+lingerTime, c.lingerBy):
		c.timer.Reset(lingerTime)
	case c.err != nil:
		c.close(c.err)
	case len(c.streams) > 0:
		c.timer.Reset(c.limits.idle)
	case left > 0:
		c.timer.Reset(left)
	default:
		c.timer.Reset(c.limits.idle)
		c.side.onIdleTimeout()
	}
}

// end stops the connection's streams. What has been queued is still written, and the
// socket stays open while the peer goes on sending or may still be reading, for at most
// linger more: a closed socket answers any byte with a reset, which cuts those last frames.
func (c *conn) end(cause error, linger time.Duration) {
	if c.err != nil {
		return
	}
	c.flush()
	c.err, c.lingerBy = cause, now()+linger
	for _, s := range c.streams {
		s.abort(cause)
	}
}

// close ends the connection at once.
func (c *conn) close(cause error) {
	c.end(cause, 0)
	c.closed = true
	c.timer.Stop()
	_ = http1.SocketOf(c.socket).Close()
}

// fail ends the connection after an error in reading, and tells a peer that broke the protocol.
func (c *conn) fail(err error) {
	code, ok := errors.AsType[wire.ConnectionError](err)
	if errors.Is(err, wire.ErrFrameTooLarge) {
		code, ok = wire.ConnectionError(wire.ErrCodeFrameSize), true
	}
	if !ok || c.limits.body == 0 { // with no timeout the last write might never return
		c.close(cmp.Or(c.peerFault, err))
		return
	}
	_ = c.control.WriteGoAway(c.lastServed, wire.ErrCode(code), nil)
	c.end(code, 0)
}

// reset answers a frame that was wrong for its stream alone.
func (c *conn) reset(id uint32, code wire.ErrCode) {
	c.lastReset = id
	_ = c.control.WriteRSTStream(id, code)
}

var errClosed = &net.OpError{Op: "use", Net: "http2", Err: net.ErrClosed}

// instant is a time on the monotonic clock. As a deadline, zero means none.
type instant = time.Duration

var epoch = time.Now().Add(-time.Second)

func now() instant { return time.Since(epoch) }

func after(timeout time.Duration) instant {
	if timeout == 0 {
		return 0
	}
	return now() + timeout
}

func instantOf(t time.Time) instant {
	if t.IsZero() {
		return 0
	}
	return t.Sub(epoch)
}

func timeOf(i instant) time.Time {
	if i == 0 {
		return time.Time{}
	}
	return epoch.Add(i)
}
