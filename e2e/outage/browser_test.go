package outage

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/browser"
)

// The parts share a browser, which is slow to start.
func TestWhatAVisitorSees(t *testing.T) {
	t.Parallel()
	b := browser.Open(t)
	b.OnEachScreen(t, "a slow page", aSlowPageIsReloadedOnceUnderAnyPolicy)
	b.OnEachScreen(t, "a download", aDownloadIsSavedOnce)
	b.OnEachScreen(t, "a form", aFormSaysWhetherItWasSent)
	b.OnEachScreen(t, "a frozen node", aFrozenNodeGivesAReadablePage)
	b.OnEachScreen(t, "the banner", theBannerTakesTapsAndCanBeDismissed)
	b.OnEachScreen(t, "no false outage", theBannerStaysAwayFromAHealthySite)
}

const shopPage = `<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1"><title>Shop</title>
<a id="top" href="/elsewhere" style="position: fixed; inset: 0 0 auto; height: 40px"></a>
<h1 style="margin-top: 80px">Your order</h1>
<form method="post" action="/pay"><input id="name" name="name"> <button id="pay">Pay</button></form>
<p><a id="file" href="/file">Invoice</a></p>`

// shop is a site behind a gateway. Its node can stop and come back.
type shop struct {
	*rig.Gateway
	t       *testing.T
	address string
	server  *http.Server

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests map[string]int
}

// openShop takes more keys for the route, each with a comma before it.
func openShop(t *testing.T, routeKeys string) *shop {
	s := &shop{t: t, address: rig.FreeAddress(t), handlers: map[string]http.HandlerFunc{}, requests: map[string]int{}}
	s.start()
	s.Gateway = rig.Start(t, fmt.Sprintf("routes: [{path: /*%s}]\npools: {default: {nodes: [%q]}}", routeKeys, s.address))
	s.AwaitHealthy()
	return s
}

func (s *shop) start() {
	s.t.Helper()
	socket, err := net.Listen("tcp", s.address)
	rig.Must(s.t, err)
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(socket) }()
	s.t.Cleanup(func() { _ = server.Close() })
	s.server = server
}

// stop returns once the gateway knows.
func (s *shop) stop() {
	_ = s.server.Close()
	rig.Eventually(s.t, "the pool is out", func() bool {
		status, _ := rig.Get(s.t, s.URL+"/_gateway/health")
		return status == http.StatusServiceUnavailable
	})
}

func (s *shop) handle(path string, h http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = h
}

func (s *shop) count(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[path]
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests[r.URL.Path]++
	h := s.handlers[r.URL.Path]
	s.mu.Unlock()
	if h != nil {
		h(w, r)
	} else {
		_, _ = io.WriteString(w, shopPage)
	}
}
