package pool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	"example.com/poolgate/pool"
)

// A program fails over between two HTTP servers, of which the first is overloaded.
func Example() {
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer busy.Close()
	calm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "hello")
	}))
	defer calm.Close()

	opts := pool.DefaultOptions()
	opts.Nodes = []pool.NodeSpec{{ID: "busy", URL: busy.URL}, {ID: "calm", URL: calm.URL}}
	opts.OnEvent = func(e pool.Event) {
		if e.Type == pool.FailoverTriggered {
			fmt.Printf("from %s to %s: %s\n", e.From, e.To, e.Cause)
		}
	}
	p, err := pool.New("api", opts)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go p.Run(ctx) // probes and hold

	var body []byte
	result, err := p.Do(ctx, &pool.Request{Repeat: pool.Always}, func(a *pool.Attempt) pool.Verdict {
		failure := pool.Verdict{Sent: true, Class: pool.Reset, Outcome: pool.Failure, Next: pool.AnotherNode}
		response, err := http.Get(a.Node.URL)
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			failure.Sent, failure.Class = false, pool.DialClass(err)
		}
		if failure.Err = err; err != nil {
			return failure
		}
		defer response.Body.Close()
		if body, failure.Err = io.ReadAll(response.Body); failure.Err != nil {
			return failure
		}
		verdict := pool.Verdict{Sent: true, Status: response.StatusCode}
		if response.StatusCode == http.StatusServiceUnavailable {
			verdict.Outcome, verdict.Next = pool.Failure, pool.AnotherNode
		}
		return verdict
	})
	if err != nil {
		log.Fatal(err)
	}
	result.Release()

	fmt.Printf("%s from %s after %d retry\n", body, result.Node.ID, result.Retries)
	for _, n := range p.Snapshot().Nodes {
		fmt.Printf("%s: %d of %d failed\n", n.ID, n.Failures, n.Requests)
	}
	// Output:
	// from busy to calm: status 503
	// hello from calm after 1 retry
	// busy: 1 of 1 failed
	// calm: 0 of 1 failed
}
