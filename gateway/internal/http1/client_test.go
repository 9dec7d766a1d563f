package http1

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"
)

func TestAConnectionThatACancellationClosedIsNotReportedAsStale(t *testing.T) {
	if !HasRawSockets {
		t.Skip("the client lane is off")
	}
	socket, err := net.Dial("tcp", newSite(t, testOptions(), false, func(http.ResponseWriter, *http.Request) {}).address)
	must(t, err)
	conn := NewClientConn(NewSocket(socket))
	request := Request{Method: "GET", Target: "/", Host: "x", ResponseTimeout: waitLimit, IdleTimeout: waitLimit, Urgent: true}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := conn.RoundTrip(ctx, &request, new(Response)); err != nil || !conn.Finish() {
		t.Fatalf("the connection can't be used again: %v", err)
	}
	cancel()
	conn.Interrupt() // as the watch does, if it runs before the request is sent
	if err := conn.RoundTrip(ctx, &request, new(Response)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}
