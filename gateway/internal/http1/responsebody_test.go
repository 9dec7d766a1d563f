package http1

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestBodyBytesThatCameWithTheHeadAreReadWithThoseThatCameSince(t *testing.T) {
	if !HasRawSockets {
		t.Skip("there is no read that does not wait")
	}
	for _, since := range []string{"", "cd", "cdef"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		conn, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		defer conn.Close()
		node, err := listener.Accept()
		must(t, err)
		defer node.Close()
		go func() {
			if _, err := node.Read(make([]byte, bufferSize)); err == nil {
				_, _ = io.WriteString(node, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nab")
			}
		}()
		socket := NewSocket(conn)
		c := NewClientConn(socket)
		defer c.Finish()
		must(t, c.RoundTrip(t.Context(), &Request{Method: "GET", Target: "/", ResponseTimeout: waitLimit, IdleTimeout: waitLimit}, new(Response)))

		// A read past its deadline is not tried, and the one set for the head is brief.
		must(t, conn.SetReadDeadline(time.Now().Add(waitLimit)))
		_, err = io.WriteString(node, since)
		must(t, err)
		for began := time.Now(); since != "" && socket.Quiet(); time.Sleep(time.Millisecond) {
			if time.Since(began) > waitLimit {
				t.Fatalf("%q did not arrive", since)
			}
		}
		var wantErr error
		if since == "cdef" {
			wantErr = io.EOF
		}
		p := make([]byte, 16)
		if n, err := c.Read(p); string(p[:n]) != "ab"+since || err != wantErr { //nolint:errorlint // never wrapped
			t.Errorf("read %q, %v; want %q, %v", p[:n], err, "ab"+since, wantErr)
		}
	}
}
