package http2

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	wire "golang.org/x/net/http2"

	"example.com/poolgate/gateway/internal/http1"
)

const (
	frameHeader = 9
	// DATA waits while maxBatch bytes are queued. Other frames never wait, so past
	// maxBacklog no stream is opened, and past maxControlFrames the connection ends.
	maxBatch         = 64 << 10
	maxBacklog       = 1 << 20
	maxControlFrames = 10_000
	// timePerByte is that of a very slow link, at 16 KiB a second.
	timePerByte = time.Second / (16 << 10)
)

var batches = sync.Pool{New: func() any { return new(make([]byte, 0, maxFrame)) }}

// writer is the frames that wait for the socket, and the goroutine that writes them.
type writer struct {
	control *wire.Framer
	encoder

	out           []byte
	pooled        *[]byte // where out came from, or nil if it is empty
	batch         uint64  // numbers the present contents of out
	controlFrames int     // in out

	writing   bool // the goroutine exists
	due       bool
	broken    bool // a write has failed
	hasOutput sync.Cond
	writeBy   instant // the socket's deadline
	// deliveredBy is when a slow peer will have read what the buffers on the way have taken.
	deliveredBy instant

	// blocked are the streams that wait for the connection's window or for room in out.
	blocked []*stream
}

func (c *conn) queue(p []byte) {
	if c.pooled == nil {
		c.pooled, _ = batches.Get().(*[]byte)
		c.out = *c.pooled
	}
	c.out = append(c.out, p...)
}

// controlQueue takes the framer's frames, which are all to be sent at once.
type controlQueue struct{ *conn }

func (c controlQueue) Write(p []byte) (int, error) {
	if c.err == nil {
		c.queue(p)
		c.controlFrames++
		c.flush()
	}
	return len(p), nil
}

// queueFrame is for DATA and header blocks, which the framer would copy once more. It
// returns the frame's place in out.
func (c *conn) queueFrame(kind wire.FrameType, flags wire.Flags, id uint32, payload []byte) (at int) {
	at = len(c.out)
	c.queue([]byte{0, 0, 0, byte(kind), byte(flags), byte(id >> 24), byte(id >> 16), byte(id >> 8), byte(id)})
	c.out = append(c.out, payload...)
	c.setLength(at)
	return at
}

// setLength makes the frame at a place in out reach to its end.
func (c *conn) setLength(at int) {
	length := len(c.out) - at - frameHeader
	c.out[at+1], c.out[at+2] = byte(length>>8), byte(length)
}

func (c *conn) addFlag(at int, flag wire.Flags) { c.out[at+4] |= byte(flag) }

// endBlock completes the HEADERS frame at a place in out, and splits it if it is too long.
func (c *conn) endBlock(at int, id uint32) {
	var rest []byte
	if end := at + frameHeader + maxFrame; len(c.out) > end {
		c.out, rest = c.out[:end], slices.Clone(c.out[end:])
	}
	c.setLength(at)
	for fragment := range slices.Chunk(rest, maxFrame) {
		at = c.queueFrame(wire.FrameContinuation, 0, id, fragment)
	}
	c.addFlag(at, wire.FlagHeadersEndHeaders)
}

// flush has what is queued written soon.
func (c *conn) flush() {
	if c.due {
		return
	}
	if c.due = true; c.writing {
		c.hasOutput.Signal()
	} else {
		c.writing = true
		go c.write()
	}
}

// write runs until the connection has nothing to send, and has parked or ended.
func (c *conn) write() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.due || !c.parked && c.err == nil {
		if !c.due {
			c.hasOutput.Wait()
			continue
		}
		size, mayGrow := len(c.out), len(c.streams) > 0 && len(c.out) < maxBatch
		if c.mu.Unlock(); mayGrow { // the streams that can run may add to it
			runtime.Gosched()
		} else {
			http1.AwaitTurn(size)
		}
		c.mu.Lock()
		if err := c.writeBatch(); err != nil {
			c.onWriteError(err)
		}
	}
	if c.err != nil && !c.closed {
		c.mu.Unlock()
		_ = http1.CloseWrite(c.socket)
		c.mu.Lock()
		c.timer.Reset(lingerTime)
	}
	c.writing = false
}

// onWriteError leaves a broken connection to its reader, which may yet find responses
// or a GOAWAY before it meets the end too.
func (c *conn) onWriteError(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.close(err)
	} else if !c.broken {
		c.broken = true
		time.AfterFunc(lingerTime, func() { _ = http1.SocketOf(c.socket).Close() })
	}
}

func (c *conn) writeBatch() error {
	out, pooled := c.out, c.pooled
	if c.due = false; pooled == nil || c.closed { // a call can then tell that its frames never left
		return nil
	}
	c.out, c.pooled, c.controlFrames = nil, nil, 0
	c.batch++
	began := now()
	c.deliveredBy = min(max(c.deliveredBy, began)+time.Duration(len(out))*timePerByte, began+c.limits.body)
	c.wakeNext()
	c.mu.Unlock()
	defer c.mu.Lock()

	if by := began + c.limits.body; c.limits.body > 0 && by > c.writeBy {
		c.writeBy = by + min(c.limits.body/32, time.Second)
		_ = c.socket.SetWriteDeadline(timeOf(c.writeBy))
	}
	_, err := c.socket.Write(out)
	if cap(out) <= 2*maxBatch {
		*pooled = out[:0]
		batches.Put(pooled)
	}
	return err
}

// room is how much DATA the connection takes now.
func (c *conn) room() int64 {
	if len(c.out) >= maxBatch {
		return 0
	}
	return c.sendWindow
}

// wakeNext gives the room to the stream that has waited longest, which passes on what it leaves.
func (c *conn) wakeNext() {
	if len(c.blocked) > 0 && c.room() > 0 {
		c.blocked[0].writable.wake()
	}
}
