package http2

import (
	wire "golang.org/x/net/http2"
)

// Errors that end a connection.
const (
	errProtocol    = wire.ConnectionError(wire.ErrCodeProtocol)
	errFlowControl = wire.ConnectionError(wire.ErrCodeFlowControl)
	errCompression = wire.ConnectionError(wire.ErrCodeCompression)
	errExcessive   = wire.ConnectionError(wire.ErrCodeEnhanceYourCalm)
)

// maxSettings is far more than the protocol and its extensions define.
const maxSettings = 100

func streamError(id uint32, code wire.ErrCode) error {
	return wire.StreamError{StreamID: id, Code: code}
}

// malformed is the error for a message that breaks RFC 9113 §8.1.1.
func malformed(id uint32) error { return streamError(id, wire.ErrCodeProtocol) }

func (c *conn) onFrame(frame wire.Frame) error {
	if !c.peer.known && frame.Header().Type != wire.FrameSettings {
		return errProtocol
	}
	switch f := frame.(type) {
	case *wire.HeadersFrame:
		return c.onHeaders(f)
	case *wire.DataFrame:
		return c.onData(f)
	case *wire.WindowUpdateFrame:
		return c.onWindowUpdate(f)
	case *wire.RSTStreamFrame:
		return c.onReset(f)
	case *wire.SettingsFrame:
		return c.applySettings(f)
	case *wire.PingFrame:
		if !f.IsAck() {
			return c.control.WritePing(true, f.Data)
		}
		c.side.onPingAck()
	case *wire.GoAwayFrame:
		c.side.onGoAway(f)
	case *wire.PriorityFrame:
		if f.StreamDep == f.StreamID {
			return malformed(f.StreamID)
		}
	case *wire.PushPromiseFrame:
		return errProtocol
	}
	return nil
}

// find returns nil for a stream that has closed, and an error for one that never opened.
func (c *conn) find(id uint32) (*stream, error) {
	if id > c.lastID || id%2 == 0 {
		return nil, errProtocol
	}
	return c.streams[id], nil
}

func (c *conn) onHeaders(f *wire.HeadersFrame) error {
	if err := c.readBlock(f); err != nil {
		return err
	}
	b := &c.block
	switch s := c.streams[b.id]; {
	case s == nil:
		return c.side.onUnknownStream(b)
	case s.gotEnd:
		return streamError(b.id, wire.ErrCodeStreamClosed)
	case b.invalid || b.tooLarge:
		return malformed(b.id)
	case !s.gotHead:
		return s.owner.onHead(b)
	default:
		return s.onTrailer(b)
	}
}

func (c *conn) onData(f *wire.DataFrame) error {
	s, err := c.find(f.StreamID)
	if err != nil {
		return err
	}
	if c.received += int(f.Length); c.received >= connWindow/4 {
		_ = c.control.WriteWindowUpdate(0, uint32(c.received))
		c.received = 0
	}
	if size := len(f.Data()); size >= cheapData || size > 0 && s != nil && !s.gotEnd && !s.discarding {
		c.throttle.charge(-frameCost)
	}
	switch {
	case s != nil && !s.gotEnd:
		return s.onData(f)
	case s == nil && (f.StreamID == c.lastReset || c.throttle == nil):
		return nil // it was on its way when the stream was reset
	}
	return streamError(f.StreamID, wire.ErrCodeStreamClosed)
}

func (c *conn) onWindowUpdate(f *wire.WindowUpdateFrame) error {
	if f.StreamID == 0 {
		if c.sendWindow += int64(f.Increment); c.sendWindow > maxWindow {
			return errFlowControl
		}
		c.wakeNext()
		return nil
	}
	s, err := c.find(f.StreamID)
	if s != nil && !s.widen(int64(f.Increment)) {
		return streamError(s.id, wire.ErrCodeFlowControl)
	}
	return err
}

func (c *conn) onReset(f *wire.RSTStreamFrame) error {
	s, err := c.find(f.StreamID)
	if s != nil {
		c.throttle.charge(resetCost)
		s.abort(streamError(s.id, f.ErrCode))
	}
	return err
}

func (c *conn) applySettings(f *wire.SettingsFrame) error {
	if f.IsAck() {
		return nil
	}
	if f.NumSettings() > maxSettings {
		return errExcessive
	}
	before := c.peer.window
	for i := range f.NumSettings() {
		setting := f.Setting(i)
		if err := setting.Valid(); err != nil {
			return err
		}
		switch setting.ID {
		case wire.SettingHeaderTableSize:
			c.setTableSize(min(setting.Val, tableSize))
		case wire.SettingInitialWindowSize:
			c.peer.window = int64(setting.Val)
		case wire.SettingMaxConcurrentStreams:
			c.peer.streams = setting.Val
		case wire.SettingMaxHeaderListSize:
			c.peer.headerBytes = setting.Val
		default: // the smallest frame size suits every peer, and nothing is pushed
		}
	}
	if change := c.peer.window - before; change != 0 {
		c.throttle.charge(len(c.streams))
		for _, s := range c.streams {
			if !s.widen(change) {
				return errFlowControl
			}
		}
	}
	if !c.peer.known {
		c.peer.known = true
		c.side.onFirstSettings()
	}
	return c.control.WriteSettingsAck()
}
