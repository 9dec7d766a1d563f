package http1

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// net/http sleeps for half a second before it closes on an unread body.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait"))
}

const waitLimit = 20 * time.Second

func testOptions() ServerOptions {
	return ServerOptions{HeaderTimeout: waitLimit, BodyTimeout: waitLimit, IdleTimeout: waitLimit, MaxHeaderBytes: 64 << 10, Lane: true}
}

var serverTLS = sync.OnceValue(func() *tls.Config {
	s := httptest.NewUnstartedServer(nil)
	s.StartTLS()
	defer s.Close()
	return &tls.Config{Certificates: s.TLS.Certificates, NextProtos: []string{"h2", "http/1.1"}}
})

// site is a server on a real socket.
type site struct {
	*Server
	address string
	secure  bool
}

func newSite(t testing.TB, opts ServerOptions, secure bool, handler http.HandlerFunc) *site {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := &site{NewServer(handler, opts, slog.New(slog.DiscardHandler)), l.Addr().String(), secure}
	var config *tls.Config
	if secure {
		config = serverTLS()
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			s.Serve(conn, config)
		}
	}()
	t.Cleanup(func() {
		_ = l.Close()
		_ = s.Shutdown(t.Context())
	})
	return s
}

type client struct {
	net.Conn
	in *bufio.Reader
}

func (s *site) dial(t testing.TB) client {
	conn, err := net.Dial("tcp", s.address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	if s.secure {
		secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
		return client{secure, bufio.NewReader(secure)}
	}
	return client{conn, bufio.NewReader(conn)}
}

func (c client) send(text string) { _, _ = io.WriteString(c, text) }

// next describes the next response, or the error in its place.
func (c client) next() string {
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	if response.Close {
		body = append(body, " (close)"...)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

const (
	ended = "unexpected EOF"
	get   = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c client) expect(t testing.TB, responses ...string) {
	t.Helper()
	for _, want := range responses {
		if got := c.next(); got != want {
			t.Fatalf("got %.200q, want %.200q", got, want)
		}
	}
}

// describe says who served a request, and what was in it.
func describe(w http.ResponseWriter, r *http.Request) {
	who := "general"
	if _, ok := w.(FieldWriter); ok {
		who = "lane"
	}
	body, _ := io.ReadAll(r.Body)
	_, _ = fmt.Fprintf(w, "%s %s %s %s%s", who, r.Method, r.RequestURI, r.Header.Get("X"), body)
}

// everyWay runs a test on plain and TLS connections, with the lane on and off.
func everyWay(t *testing.T, test func(t *testing.T, opts ServerOptions, secure bool)) {
	t.Parallel()
	for _, lane := range []bool{true, false} {
		for _, secure := range []bool{true, false} {
			t.Run(fmt.Sprint("lane=", lane, " tls=", secure), func(t *testing.T) {
				t.Parallel()
				opts := testOptions()
				opts.Lane = lane
				test(t, opts, secure)
			})
		}
	}
}

func TestPipelinedRequestsSurviveAnySplitAndAHandOff(t *testing.T) {
	const stream = "GET /1 HTTP/1.1\r\nHost: x\r\nX: a\r\n\r\n" +
		"POST /2 HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nbody" +
		"POST /3 HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n" +
		"POST /4 HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: Chunked\r\n\r\n2\r\nho\r\n0\r\n\r\n" +
		"GET /5 HTTP/1.1\r\nHost: x\r\n\r\n"
	for _, secure := range []bool{false, true} {
		s := newSite(t, testOptions(), secure, func(w http.ResponseWriter, r *http.Request) {
			if (r.TLS != nil) != secure {
				t.Errorf("%s has lost its TLS state", r.URL)
			}
			describe(w, r)
		})
		for at := range len(stream) {
			c := s.dial(t)
			c.send(stream[:at])
			time.Sleep(time.Millisecond) // so that the halves are most often read apart
			c.send(stream[at:])
			c.expect(t, "200 lane GET /1 a", "200 lane POST /2 body", "200 lane POST /3 hi", "200 general POST /4 ho", "200 general GET /5 ")
			_ = c.Close()
		}
	}
}

// The lane does not look for these bytes after the response, and the poller has told of them before it.
func TestWhatABusyClientSendsBeforeItsResponseIsFound(t *testing.T) {
	get := func(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n" }
	began, sent := make(chan struct{}), make(chan struct{})
	s := newSite(t, testOptions(), false, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			began <- struct{}{}
			<-sent
			time.Sleep(2 * time.Millisecond)
		}
		describe(w, r)
	})
	for _, closes := range []bool{false, true} {
		c := s.dial(t)
		for range 3 {
			c.send(get("/1"))
			c.expect(t, "200 lane GET /1 ")
		}
		c.send(get("/slow"))
		if <-began; closes {
			must(t, CloseWrite(c.Conn))
		} else {
			c.send(get("/next"))
		}
		sent <- struct{}{}
		if c.expect(t, "200 lane GET /slow "); closes {
			if rest, err := io.ReadAll(c.Conn); len(rest) > 0 || err != nil {
				t.Errorf("got %q and %v, want the end of the connection", rest, err)
			}
		} else {
			c.expect(t, "200 lane GET /next ")
		}
	}
}

// A request that is found only at the deadline gets new objects. A slow machine has that effect too, but not each time.
func TestARequestThatFollowsAnEarlyFlushIsReadAtOnce(t *testing.T) {
	writers, sent := make(chan http.ResponseWriter, 1), make(chan struct{})
	s := newSite(t, testOptions(), false, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
		w.(http.Flusher).Flush()
		writers <- w
		<-sent
		time.Sleep(2 * time.Millisecond) // for the poller to tell of the next request
	})
	for range 10 {
		c, seen := s.dial(t), map[http.ResponseWriter]bool{}
		c.send("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
		for i := range 4 {
			c.expect(t, "204 ")
			if seen[<-writers] = true; i < 3 {
				c.send("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
			}
			sent <- struct{}{}
		}
		if len(seen) == 1 {
			return
		}
	}
	t.Error("every connection waited for its deadline")
}

func TestMalformedRequestsReachNoHandler(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		s := newSite(t, opts, secure, func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
		for request, status := range map[string]string{
			"GET / HTTP/1.1\r\n\r\n":                                                                   "400",
			"GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n":                                             "400",
			"GET / HTTP/1.1\r\nHost: a\r\nX : y\r\n\r\n":                                               "400",
			"GET / HTTP/1.1\r\nHost: a\r\nX: a\x00b\r\n\r\n":                                           "400",
			"GET /%zz HTTP/1.1\r\nHost: a\r\n\r\n":                                                     "400",
			"PUT / HTTP/1.1\r\nHost: a\r\nTrailer: a b\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n": "400",
			"this is not HTTP\r\n":                                                                     "400",
			"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: +1\r\n\r\nx":                                 "400",
			"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx":            "400",
			"GET / HTTP/1.1\r\nHost: a\r\nX: " + strings.Repeat("a", 80<<10):                           "431",
		} {
			c := s.dial(t)
			c.send(request)
			if line, _ := c.in.ReadString('\n'); !strings.Contains(line, status) {
				t.Errorf("%.60q got %q", request, line)
			}
		}
	})
}

func TestALineEndAfterAPostsBodyIsSkipped(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		const post = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n\r\nx\r\n"
		c := newSite(t, opts, secure, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Method) }).dial(t)
		c.send(post + get + post)
		c.expect(t, "200 POST", "200 GET", "200 POST")
		time.Sleep(3 * parkAfter)
		c.send(get)
		c.expect(t, "200 GET")
	})
}

func TestAFragmentIsRefusedWithoutAWait(t *testing.T) {
	c := newSite(t, testOptions(), false, describe).dial(t)
	c.send("hello\r\n")
	c.expect(t, "400  (close)")
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		s := newSite(t, opts, secure, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) })
		post := func(copies int) string {
			return fmt.Sprintf("POST /post HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", copies*len(get), strings.Repeat(get, copies))
		}
		c := s.dial(t)
		go c.send(post(1) + post(2000) + post(40000))
		c.expect(t, "200 /post", "200 /post", "200 /post (close)")
	})
}

func TestSlowAndIdleClientsAreDropped(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		opts.HeaderTimeout, opts.BodyTimeout, opts.IdleTimeout = time.Second, time.Second, time.Second
		s := newSite(t, opts, secure, func(http.ResponseWriter, *http.Request) {})
		var clients []client
		for _, sent := range []string{"", "G", "GET / HTTP/1.1\r\n", get, get + "G", "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n"} {
			c := s.dial(t)
			c.send(sent)
			clients = append(clients, c)
		}
		dripping := s.dial(t)
		go func() {
			for _, err := io.WriteString(dripping, "GET /"); err == nil; _, err = io.WriteString(dripping, "a") {
				time.Sleep(50 * time.Millisecond)
			}
		}()
		for i, c := range append(clients, dripping) {
			if _, err := io.Copy(io.Discard, c.in); isTimeout(err) {
				t.Errorf("client %d was kept", i)
			}
		}
	})
}

func TestAParkedConnectionServesAgain(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		c := newSite(t, opts, secure, func(http.ResponseWriter, *http.Request) {}).dial(t)
		c.send(get)
		c.expect(t, "200 ")
		time.Sleep(4 * parkAfter)
		c.send(get)
		c.expect(t, "200 ")
	})
}

func TestWatchingForADepartureLosesNoPipelinedByte(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		outcomes := make(chan error, 3)
		c := newSite(t, opts, secure, func(w http.ResponseWriter, r *http.Request) {
			wait := map[string]time.Duration{"/": 4 * watchAfter, "/long": waitLimit}[r.URL.Path]
			select {
			case <-r.Context().Done():
			case <-time.After(wait):
			}
			outcomes <- r.Context().Err()
			_, _ = io.WriteString(w, r.Method)
		}).dial(t)
		c.send(get)
		time.Sleep(2 * watchAfter)
		c.send(get)
		c.expect(t, "200 GET", "200 GET")
		c.send("GET /long HTTP/1.1\r\nHost: x\r\n\r\n")
		must(t, c.Close())
		if first, second, third := <-outcomes, <-outcomes, <-outcomes; first != nil || second != nil || third == nil {
			t.Errorf("the contexts ended with %v, %v and %v", first, second, third)
		}
	})
}

func TestADepartureIsNoticedAfterSlowRequests(t *testing.T) {
	const long = "GET /long HTTP/1.1\r\nHost: x\r\n\r\n"
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		outcomes := make(chan error, 1)
		s := newSite(t, opts, secure, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			select {
			case <-r.Context().Done():
			case <-time.After(map[string]time.Duration{"/": 2 * watchAfter, "/long": waitLimit}[r.URL.Path]):
			}
			outcomes <- r.Context().Err()
		})
		for name, leave := range map[string]func(client){
			"at once":       func(c client) { c.send(long) },
			"later":         func(c client) { c.send(long); time.Sleep(2 * watchAfter) },
			"after a pause": func(c client) { time.Sleep(4 * parkAfter); c.send(long) },
			"after a body":  func(c client) { c.send("POST /long HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi") },
		} {
			c := s.dial(t)
			for range 2 {
				c.send(get)
				c.expect(t, "200 ")
				must(t, <-outcomes)
			}
			leave(c)
			must(t, CloseWrite(c.Conn)) // over TLS this sends an alert, and no FIN
			if <-outcomes == nil {
				t.Errorf("a client that left %s was not noticed", name)
			}
			must(t, c.Close())
		}
		awaitParked(t, &s.parking, 0)
	})
}

func TestAResponseThatFallsShortEndsTheConnection(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		s := newSite(t, opts, secure, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/short" {
				w.Header().Set("Content-Length", "9")
			}
			_, _ = io.WriteString(w, "half")
			if _ = http.NewResponseController(w).Flush(); r.URL.Path == "/panic" {
				panic("a bug")
			}
		})
		for _, path := range []string{"/short", "/panic"} {
			c := s.dial(t)
			c.send("GET " + path + " HTTP/1.1\r\nHost: x\r\n\r\n")
			c.expect(t, ended)
		}
	})
}

func TestAHeaderValueCannotStartAnotherLine(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		c := newSite(t, opts, secure, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X", "a long enough value\r\nContent-Length: 0\r\n\r\n")
			_, _ = io.WriteString(w, "body")
		}).dial(t)
		c.send(get)
		c.expect(t, "200 body")
	})
}

func TestHTTP2IsServedWithAndWithoutTLS(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		s := newSite(t, opts, secure, func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.Proto, " ", r.TLS != nil) })
		transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		response, err := (&http.Client{Transport: transport}).Get(map[bool]string{true: "https://", false: "http://"}[secure] + s.address)
		must(t, err)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); string(body) != fmt.Sprint("HTTP/2.0 ", secure) {
			t.Errorf("got %q", body)
		}
	})
}

func TestShutdownFinishesRequestsAndClosesTheRest(t *testing.T) {
	everyWay(t, func(t *testing.T, opts ServerOptions, secure bool) {
		started, finish := make(chan bool), make(chan bool)
		s := newSite(t, opts, secure, func(_ http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/busy":
				started <- true
				<-finish
			case "/endless":
				started <- true
				<-r.Context().Done()
			}
		})
		idle, busy, endless := s.dial(t), s.dial(t), s.dial(t)
		idle.send(get)
		idle.expect(t, "200 ")
		busy.send("GET /busy HTTP/1.1\r\nHost: x\r\n\r\n")
		endless.send("GET /endless HTTP/1.1\r\nHost: x\r\n\r\n")
		<-started
		<-started

		ctx, timeUp := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- s.Shutdown(ctx) }()
		idle.expect(t, ended)
		close(finish)
		busy.expect(t, "200  (close)")
		timeUp()
		if err := <-result; err == nil {
			t.Error("Shutdown did not wait for the endless request")
		}
	})
}
