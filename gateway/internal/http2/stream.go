package http2

import (
	"io"
	"os"
	"slices"

	wire "golang.org/x/net/http2"

	"example.com/poolgate/gateway/internal/http1"
)

// owner is a stream's request or call. Its methods are called with the lock held.
type owner interface {
	// onHead takes the header blocks that come until it sets gotHead.
	onHead(*block) error
	onAbort()
}

// stream is the state and the flow control of one stream. It is used again for later
// streams of its connection. All its methods need the connection's lock.
type stream struct {
	c                  *conn
	owner              owner
	readable, writable gate
	body               byteQueue
	trailer            http1.Fields
	streamState
}

type streamState struct {
	id uint32
	// err is why the stream closed before both sides had ended it.
	err                      error
	gotHead, gotEnd, sentEnd bool

	expected   int64 // the rest of the peer's Content-Length, or -1
	discarding bool  // the body is dropped as it comes
	// A client that has been rejected may end its body short, as curl does. To the body's
	// reader that is a pause: an error could cut the response, and an end would pass for the whole.
	rejected, endedShort bool
	// The peer may send credit bytes more. With those in body and those that have been
	// read and not yet granted again, that makes window.
	window, credit int

	sendWindow int64
	// The stream's latest frame is at lastFrame in the batch numbered lastBatch.
	lastFrame int
	lastBatch uint64
}

func (s *stream) init(c *conn, o owner) {
	s.c, s.owner = c, o
	s.readable.L, s.writable.L = &c.mu, &c.mu
}

func (s *stream) open(id uint32) {
	c := s.c
	s.streamState = streamState{id: id, expected: -1, window: streamWindow, credit: streamWindow, sendWindow: c.peer.window}
	if c.streams == nil {
		c.streams = map[uint32]*stream{}
	}
	c.streams[id] = s
}

func (s *stream) isOpen() bool { return s.err == nil && (!s.gotEnd || !s.sentEnd) }

func (s *stream) remove() {
	c := s.c
	if delete(c.streams, s.id); len(c.streams) == 0 {
		c.idleSince = now()
		c.side.onNoStreams()
	}
}

// abort closes an open stream, and tells the peer nothing.
func (s *stream) abort(cause error) {
	s.err = cause
	s.readable.wake()
	s.writable.wake()
	s.owner.onAbort()
	s.remove()
}

// reset closes the stream if it is open, and tells the peer.
func (s *stream) reset(code wire.ErrCode, cause error) {
	if s.isOpen() {
		s.c.reset(s.id, code)
		s.abort(cause)
	}
}

// recycle drops what a closed stream still holds.
func (s *stream) recycle() {
	s.body.release()
	clear(s.trailer)
	s.trailer = s.trailer[:0]
}

// stopTimers is for a stream that will not be used again, which they would keep alive.
func (s *stream) stopTimers() {
	s.readable.stop()
	s.writable.stop()
}

func (s *stream) onData(f *wire.DataFrame) error {
	data := f.Data()
	if s.credit -= int(f.Length); s.credit < 0 {
		return streamError(s.id, wire.ErrCodeFlowControl)
	}
	if !s.gotHead || s.expected >= 0 && int64(len(data)) > s.expected {
		return malformed(s.id)
	}
	if s.expected > 0 {
		s.expected -= int64(len(data))
	}
	if !s.discarding {
		s.body.write(data)
	}
	if f.StreamEnded() {
		return s.onEnd()
	}
	s.grant() // for padding, and for what is dropped
	s.readable.wake()
	return nil
}

func (s *stream) onTrailer(b *block) error {
	if !b.endsStream || b.hasPseudo != 0 {
		return malformed(s.id)
	}
	s.trailer = append(s.trailer, b.fields...)
	return s.onEnd()
}

func (s *stream) onEnd() error {
	if s.expected > 0 {
		if s.endedShort = s.rejected; s.endedShort {
			return nil
		}
		return malformed(s.id)
	}
	s.readable.wake()
	if s.gotEnd = true; s.sentEnd {
		s.remove()
	}
	return nil
}

// discard drops the body, now and from now on.
func (s *stream) discard() {
	s.discarding, s.expected = true, -1
	s.body.drop()
	s.grant()
}

// grant lets the peer send again what has been read, once that is worth a frame. The
// window of a reader that keeps up grows, since the round trip is what limits it.
func (s *stream) grant() {
	if s.gotEnd || s.err != nil || s.window-s.credit-s.body.size < s.window/4 {
		return
	}
	if s.body.size == 0 {
		s.window = min(2*s.window, s.c.limits.window)
	}
	more := s.window - s.credit - s.body.size
	s.credit += more
	_ = s.c.control.WriteWindowUpdate(s.id, uint32(more))
}

// canRead reports whether read has something to return.
func (s *stream) canRead() bool { return s.body.size > 0 || s.gotEnd || s.err != nil }

// read does not wait. What arrived before a reset comes before its error.
func (s *stream) read(p []byte) (int, error) {
	n := s.body.read(p)
	s.grant()
	switch {
	case s.body.size > 0:
		return n, nil
	case s.gotEnd:
		return n, io.EOF
	case n > 0:
		return n, nil
	case s.err == io.EOF: // of the connection
		return 0, io.ErrUnexpectedEOF
	}
	return 0, s.err
}

// hasArrived reports whether all of the body is here, with no trailer after it.
func (s *stream) hasArrived() bool { return s.gotEnd && len(s.trailer) == 0 }

// widen reports whether the send window is still a legal one.
func (s *stream) widen(by int64) bool {
	s.sendWindow += by
	s.writable.wake()
	return s.sendWindow <= maxWindow
}

func (s *stream) queueFrame(kind wire.FrameType, payload []byte) {
	s.lastFrame, s.lastBatch = s.c.queueFrame(kind, 0, s.id, payload), s.c.batch
	s.c.throttle.charge(-answerCredit)
}

// sendBlock queues a header block, whose pseudo-headers are given as names and values in turn.
func (s *stream) sendBlock(fields http1.Fields, pseudo ...string) {
	s.queueFrame(wire.FrameHeaders, nil)
	for i := 0; i < len(pseudo); i += 2 {
		s.c.encodePseudo(http1.Field{Name: pseudo[i], Value: pseudo[i+1]})
	}
	s.c.encode(fields)
	s.c.endBlock(s.lastFrame, s.id)
}

// sendSome queues as much of p as can go now, and returns the rest.
func (s *stream) sendSome(p []byte) []byte {
	for {
		// With its header, a full frame is exactly one TLS record.
		n := min(int64(len(p)), maxFrame-frameHeader, s.sendWindow, s.c.room())
		if n <= 0 || s.err != nil {
			return p
		}
		s.queueFrame(wire.FrameData, p[:n])
		s.sendWindow, s.c.sendWindow, p = s.sendWindow-n, s.c.sendWindow-n, p[n:]
		if s.c.sendWindow == 0 {
			s.c.shutAt = now()
		}
	}
}

// send queues all of p, unless the stream closes or the deadline passes.
func (s *stream) send(p []byte, by instant) error {
	for p = s.sendSome(p); len(p) > 0 && s.err == nil; p = s.sendSome(p) {
		if !s.awaitRoom(by) {
			s.reset(wire.ErrCodeCancel, os.ErrDeadlineExceeded)
		}
	}
	s.c.wakeNext()
	return s.err
}

// awaitRoom may return early. It reports false once the deadline has passed.
func (s *stream) awaitRoom(by instant) bool {
	c := s.c
	c.flush()
	if s.sendWindow <= 0 {
		c.wakeNext()
		return s.writable.wait(by)
	}
	c.blocked = append(c.blocked, s)
	inTime := s.writable.wait(by)
	if i := slices.Index(c.blocked, s); i >= 0 {
		c.blocked = slices.Delete(c.blocked, i, i+1)
	}
	return inTime
}

// sendEnd ends this side of an open stream: with a trailer, or else by a flag on its
// latest frame if that has not left yet.
func (s *stream) sendEnd(trailer http1.Fields) {
	if len(trailer) > 0 {
		s.sendBlock(trailer)
	} else if s.lastBatch != s.c.batch {
		s.queueFrame(wire.FrameData, nil)
	}
	s.c.addFlag(s.lastFrame, wire.FlagDataEndStream)
	s.c.flush()
	if s.sentEnd = true; s.gotEnd {
		s.remove()
	}
}
