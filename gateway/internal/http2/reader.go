package http2

import (
	"errors"
	"io"
	"os"
	"time"

	wire "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"example.com/poolgate/gateway/internal/http1"
)

// parkAfter this long with nothing to read, a connection gives up its buffers and stacks.
const parkAfter = 50 * time.Millisecond

// usualFields is room for most headers, so that a connection which wakes does not grow slices step by step.
const usualFields = 16

// usualFrames is room for the bytes of most requests, once their fields are in the table.
const usualFrames = 256

// reader is the state of the goroutine that reads a connection.
type reader struct {
	in      http1.Input
	framer  *wire.Framer // nil while parked, for the sake of its buffer
	decoder *hpack.Decoder
	block   block

	readBy  instant // the socket's deadline
	heardAt instant
	// The present frame has frameTimeout, from when it is first found to be slow.
	frameTimeout time.Duration
	frameIsSlow  bool
	// inBulk means that the latest frame was large, and that TLS has a buffer for the
	// next. Reads then go past the input's, which saves a copy.
	inBulk bool
}

// resume waits for bytes while it holds as little memory as possible.
func (c *conn) resume() {
	c.mu.Lock()
	c.readUntil(0)
	err := c.fill(make([]byte, 1))
	c.readUntil(c.heardAt + 2*parkAfter) // or the frame that has begun would have no timeout
	c.serve(err)
}

// serve handles frames while they keep coming. It takes over the lock.
func (c *conn) serve(err error) {
	c.parked, c.block.fields = false, make(http1.Fields, 0, usualFields)
	c.framer = wire.NewFramer(nil, frameSource{c})
	c.framer.SetReuseFrames()
	c.framer.SetMaxReadFrameSize(maxFrame)
	for landing := make([]byte, usualFrames); err == nil && c.err == nil; {
		if c.in.Buffered() > 0 {
			err = c.readFrame()
			continue
		}
		if left := c.readBy - c.heardAt; left < parkAfter || left > 2*parkAfter {
			c.readUntil(now() + 2*parkAfter)
		}
		if err = c.fill(landing); errors.Is(err, os.ErrDeadlineExceeded) {
			c.park()
			c.mu.Unlock()
			go c.resume() // a new goroutine has a small stack
			return
		}
	}
	c.finish(err)
	c.mu.Unlock()
	c.side.onClosed()
}

func (c *conn) park() {
	c.parked, c.framer, c.block, c.indexed = true, nil, block{}, nil
	_, _ = c.decoder.DecodeFull(staticField) // or it would keep the framer's buffer alive
	if len(c.streams) == 0 {
		c.streams, c.blocked = nil, nil
	}
	c.hasOutput.Signal()
	c.side.onPark()
}

// staticField is a header block that changes no table.
var staticField = []byte{0x82}

// finish drops what else arrives, until the peer or the timer closes the connection.
func (c *conn) finish(err error) {
	if c.err == nil {
		c.fail(err)
	}
	c.park()
	c.readUntil(0)
	for dropped := 0; dropped < connWindow; {
		if dropped += c.in.Discard(); c.fill(nil) != nil {
			break
		}
	}
	c.in.Discard()
	c.close(c.err)
}

func (c *conn) readUntil(by instant) {
	c.readBy = by
	_ = c.socket.SetReadDeadline(timeOf(by))
}

// fill is [http1.Input.Fill] that lets the streams run meanwhile.
func (c *conn) fill(landing []byte) error {
	c.mu.Unlock()
	err := c.in.Fill(landing)
	c.mu.Lock()
	if err == nil {
		c.heardAt = now()
	}
	return err
}

// frameSource is the connection as its framer reads it.
type frameSource struct{ *conn }

func (c frameSource) Read(p []byte) (int, error) {
	for c.in.Buffered() == 0 {
		switch n, err := c.more(p); {
		case n > 0:
			return n, nil
		case err == nil:
		case err == io.EOF:
			return 0, io.ErrUnexpectedEOF
		case c.frameIsSlow || !errors.Is(err, os.ErrDeadlineExceeded):
			return 0, err
		default:
			c.frameIsSlow = true
			c.readUntil(after(c.frameTimeout))
		}
	}
	return c.in.Read(p)
}

// more waits for bytes, and returns how many of them it has put in p instead of the input.
func (c frameSource) more(p []byte) (int, error) {
	if !c.inBulk {
		return 0, c.fill(nil)
	}
	c.mu.Unlock()
	n, err := c.in.Read(p)
	c.mu.Lock()
	if n > 0 {
		c.heardAt = now()
	}
	return n, err
}

// nextFrame returns a frame that is valid until the next call.
func (c *conn) nextFrame() (wire.Frame, error) {
	header, err := c.framer.ReadFrameHeader()
	if err != nil {
		return nil, err
	}
	c.inBulk = header.Length >= maxFrame/2 && c.in.HasRecords()
	if header.Type == wire.FrameData {
		c.frameTimeout = c.limits.body
	}
	frame, err := c.framer.ReadFrameForHeader(header)
	if err == nil {
		return frame, c.err
	}
	if _, isStreams := errors.AsType[wire.StreamError](err); isStreams && header.Type == wire.FrameHeaders {
		return nil, errProtocol // its fields were not decoded, so the tables now differ
	}
	return nil, err
}

// readFrame returns only an error that ends the connection.
func (c *conn) readFrame() error {
	c.frameTimeout, c.frameIsSlow = c.limits.header, false
	frame, err := c.nextFrame()
	if err == nil {
		err = c.onFrame(frame)
	}
	if err != nil {
		fault, ok := errors.AsType[wire.StreamError](err)
		if !ok {
			return err
		}
		c.onStreamError(fault)
	}
	if c.controlFrames > maxControlFrames {
		return errExcessive
	}
	if pause := c.throttle.spend(frameCost, c.heardAt); pause > 0 {
		c.mu.Unlock()
		time.Sleep(pause)
		c.mu.Lock()
		c.heardAt = now()
	}
	return nil
}

func (c *conn) onStreamError(fault wire.StreamError) {
	c.throttle.charge(resetCost)
	if s := c.streams[fault.StreamID]; s != nil {
		s.reset(fault.Code, http1.ErrMalformed)
	} else {
		c.reset(fault.StreamID, fault.Code)
	}
}
