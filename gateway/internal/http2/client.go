package http2

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	wire "golang.org/x/net/http2"

	"example.com/poolgate/gateway/internal/http1"
)

const (
	// maxResponseWindow is what the window of a response that is read quickly grows to.
	maxResponseWindow = 4 << 20
	// starvedAfter this long with its window shut, a connection takes no new stream. Bodies
	// that the node is not reading have filled it, and would stall that stream too.
	starvedAfter = 100 * time.Millisecond
)

// The errors of a call that the node has not processed.
var (
	// ErrUnavailable means that the connection takes no stream, and that nothing was sent.
	ErrUnavailable = errors.New("the connection takes no more streams")
	// ErrDeclined means that the node has promised that it did not act on the stream (RFC 9113 §8.7).
	ErrDeclined = errors.New("the node declined the stream unread")
	// ErrPastLastStream is ErrDeclined from a connection that has served others and is going away.
	ErrPastLastStream = fmt.Errorf("%w, after its connection's last", ErrDeclined)
	// ErrHeaderTooLarge means that nothing was sent, because of the limit that the node states.
	ErrHeaderTooLarge = errors.New("the request's header is over the node's limit")
)

// ClientConn is a connection on the client lane. It never sends a request again.
type ClientConn struct {
	conn
	ready chan struct{} // closed once the node's settings have come, or the connection has ended

	reserved int
	// draining means that it takes no more streams, and closes after the last.
	draining bool
	goneAway bool
	slow     bool // the last call to end had outlasted watchAfter
	spare    []*ClientStream
}

// NewClientConn takes over an [http1.Socket], or TLS on one, and closes it after the idle
// timeout. It waits for the node's settings, so that no stream goes past their limits.
func NewClientConn(ctx context.Context, socket net.Conn, idle time.Duration) (*ClientConn, error) {
	c := &ClientConn{ready: make(chan struct{})}
	c.init(c, socket, http1.NewInput(socket), limits{idle: idle, headerBytes: http1.MaxResponseHead, window: maxResponseWindow})
	c.mu.Lock()
	c.queue([]byte(wire.ClientPreface))
	c.greet(wire.Setting{ID: wire.SettingEnablePush})
	go c.serve(nil)
	var err error
	select {
	case <-c.ready:
		err = c.Err()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("waiting for HTTP/2 settings: %w", err)
	}
	return c, nil
}

// Reserve keeps a place for a stream, which a call of Open must then take.
func (c *ClientConn) Reserve() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.hasRoom() || c.sendWindow == 0 && now()-c.shutAt > starvedAfter {
		return ErrUnavailable
	}
	c.reserved++
	return nil
}

func (c *ClientConn) hasRoom() bool {
	return c.err == nil && !c.draining && !c.broken && len(c.out) <= maxBacklog &&
		uint32(len(c.streams)+c.reserved) < c.peer.streams
}

// catchUp waits for the reader if the socket has news for it, which may be that the node
// has gone. A connection that was heard from just now is not worth the system call.
func (c *ClientConn) catchUp() {
	const justNow, maxWaits = time.Millisecond, 1000
	heardAt := c.heardAt
	if now()-heardAt < justNow {
		return
	}
	for range maxWaits {
		if c.err != nil || c.heardAt != heardAt || http1.SocketOf(c.socket).Quiet() {
			return
		}
		c.mu.Unlock()
		time.Sleep(justNow / 10)
		c.mu.Lock()
	}
}

// InFlight counts the streams, and the places kept for them.
func (c *ClientConn) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.streams) + c.reserved
}

// Err returns why the connection has ended, or nil.
func (c *ClientConn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// HungUp reports whether the node ended the connection with no GOAWAY.
func (c *ClientConn) HungUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err != nil && !c.goneAway && !errors.Is(c.err, net.ErrClosed)
}

// Retire takes no more streams, and closes the connection after its last.
func (c *ClientConn) Retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain()
}

// CloseIfIdle closes the connection unless it has a stream, or a place kept for one.
func (c *ClientConn) CloseIfIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeIfIdle()
}

// Close ends the connection and all its streams.
func (c *ClientConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close(errClosed)
	return nil
}

func (c *ClientConn) drain() {
	c.draining = true
	c.closeIfIdle()
}

func (c *ClientConn) closeIfIdle() {
	if len(c.streams)+c.reserved == 0 && c.err == nil {
		c.close(errClosed)
	}
}

func (c *ClientConn) onUnknownStream(b *block) error {
	_, err := c.find(b.id) // one that was given up is no fault
	return err
}

func (c *ClientConn) onGoAway(f *wire.GoAwayFrame) {
	c.goneAway, c.draining = true, true
	if f.ErrCode != wire.ErrCodeNo {
		c.peerFault = wire.ConnectionError(f.ErrCode)
	}
	cause := ErrPastLastStream
	if f.LastStreamID == 0 {
		cause = ErrDeclined
	}
	for id, s := range c.streams {
		if id > f.LastStreamID {
			s.abort(cause)
		}
	}
	c.closeIfIdle()
}

func (c *ClientConn) onNoStreams() {
	if c.draining {
		c.closeIfIdle()
	}
}

func (c *ClientConn) onFirstSettings() { close(c.ready) }
func (c *ClientConn) onPingAck()       {}
func (c *ClientConn) onIdleTimeout()   { c.closeIfIdle() }

func (c *ClientConn) onPark() {
	for _, s := range c.spare {
		s.stopTimers()
	}
	c.spare = nil
}

func (c *ClientConn) onClosed() {
	if !c.peer.known {
		close(c.ready)
	}
}
