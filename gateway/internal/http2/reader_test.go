package http2

import (
	"io"
	"net"
	"testing"

	"example.com/poolgate/gateway/internal/http1"
)

// countedReads stands for TLS, which is no raw socket, and always has bytes.
type countedReads struct {
	net.Conn
	count int
}

func (c *countedReads) Read(p []byte) (int, error) {
	c.count++
	return len(p), nil
}

func TestAFrameOverTLSIsNotReadAByteAtATime(t *testing.T) {
	socket := new(countedReads)
	c := &conn{reader: reader{in: http1.NewInput(socket)}}
	c.mu.Lock()
	must(t, c.fill(make([]byte, 1)))
	_, err := io.ReadFull(frameSource{c}, make([]byte, maxFrame))
	if must(t, err); socket.count > 2 {
		t.Error(socket.count, "reads")
	}
}
