package http1

import (
	"context"
	"net/http"
	"testing"
	"time"
)

func awaitParked(t *testing.T, p *Parking, want int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	must(t, pollUntil(ctx, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.parked) == want && (p.epoll == nil) == (want == 0)
	}))
}

func TestAParkedTunnelEndsWhenEitherSideCloses(t *testing.T) {
	const tunnels = 300 // more than one batch of events
	for _, secure := range []bool{false, true} {
		ended := make(chan struct{}, tunnels)
		s := newSite(t, testOptions(), secure, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			lane, _ := conn.(*Hijacked)
			lane.Detach(func() {})
			Relay(conn, conn, lane.Parking(), func(int64, error) { lane.Finish(func() { ended <- struct{}{} }) })
		})
		var clients []client
		for range tunnels {
			c := s.dial(t)
			c.send("GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			clients = append(clients, c)
		}
		awaitEnded := func(n int) {
			for range n {
				select {
				case <-ended:
				case <-time.After(waitLimit):
					t.Fatal("a tunnel did not end")
				}
			}
		}
		awaitParked(t, &s.parking, tunnels)
		for _, c := range clients[10:] {
			_ = c.Close()
		}
		awaitEnded(tunnels - 10)
		awaitParked(t, &s.parking, 10)
		s.closeAll()
		awaitEnded(10)
		awaitParked(t, &s.parking, 0)
	}
}

func TestOneWaitForAHangUpServesAConnectionUntilItBecomesATunnel(t *testing.T) {
	parks := make(chan bool)
	s := newSite(t, testOptions(), false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			r.Context().Done()
			<-parks
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		lane, _ := conn.(*Hijacked)
		parks <- lane.Parking().park(SocketOf(lane.Conn), func() {})
	})
	c := s.dial(t)
	for range 3 {
		c.send(get)
		awaitParked(t, &s.parking, 1)
		parks <- true
		c.expect(t, "200 ")
	}
	c.send("GET /tunnel HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	if !<-parks {
		t.Error("the tunnel could not be parked")
	}
}
