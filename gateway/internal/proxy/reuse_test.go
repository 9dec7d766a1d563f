package proxy_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/poolgate/gateway/internal/proxy"
	"example.com/poolgate/pool"
)

// slowly is long enough for the lanes to watch the next request on a connection from its start.
const slowly = 80 * time.Millisecond

func TestARequestAfterASlowOneIsServedCancelledAndTimedOutAsAnyOther(t *testing.T) {
	bothWays(t, func(g *rig) {
		started, ended := make(chan bool, 1), make(chan bool, 1)
		g.route.Retry.Max, g.route.Timeouts.Response = 0, 3*time.Second
		g.start(g.node(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/slow":
				time.Sleep(slowly)
			case "/hang":
				started <- true
				hang(w, r)
				ended <- true
			}
			_, _ = io.WriteString(w, r.RemoteAddr)
		}))
		conn := g.do("GET", "/slow", "").text
		for _, path := range []string{"/slow", "/", "/", "/slow"} {
			g.expect(g.do("GET", path, ""), 200, conn)
		}

		w := g.dial()
		w.send("GET /hang HTTP/1.1\r\nHost: x\r\n\r\n")
		receive(g, started)
		g.must(w.Close())
		receive(g, ended)
		equal(g, "status", g.do("GET", "/slow", "").StatusCode, 200)
		g.expectNoFailures()

		g.expectRefusal(g.do("GET", "/hang", ""), 504, "timeout")
	})
}

func TestAConnectionThatTheNodeClosedIsNeverUsed(t *testing.T) {
	bothWays(t, func(g *rig) {
		hangUp, closed := make(chan bool), make(chan bool)
		var served atomic.Int64
		g.route.Retry.Max = 0
		g.start(g.rawNode(func(w *wire) {
			if r, err := http.ReadRequest(w.Reader); err == nil {
				_, _ = io.Copy(io.Discard, r.Body)
			}
			if served.Add(1)%3 == 0 {
				time.Sleep(slowly)
			}
			w.send(okResponse)
			<-hangUp
			closed <- w.Close() == nil
		}))
		for i := range 20 {
			g.expect(g.do("POST", "/", pattern(i%2*100_000)), 200, "ok") // every other one streams
			hangUp <- true
			receive(g, closed)
		}
		g.expectNoFailures()
	})
}

func TestAGetThatCrossesTheNodesCloseIsRepeatedAndMarksNothing(t *testing.T) {
	bothWays(t, func(g *rig) {
		g.start(g.rawNode(func(w *wire) {
			w.head()
			w.send(okResponse)
			w.head()
		}))
		for range 10 {
			g.expect(g.do("GET", "/", ""), 200, "ok")
		}
		g.expectNoFailures()
	})
}

func TestAConnectionIsLeftBeforeTheNodesKeepAliveEnds(t *testing.T) {
	bothWays(t, func(g *rig) {
		g.start(g.rawNode(func(w *wire) {
			w.head()
			w.send("HTTP/1.1 200 OK\r\nKeep-Alive: max=9, timeout=1\r\nContent-Length: 2\r\n\r\nok")
			if w.head() != "" {
				g.Error("the connection was used within the margin")
			}
		}))
		g.expect(g.do("POST", "/", ""), 200, "ok")
		time.Sleep(600 * time.Millisecond)
		g.expect(g.do("POST", "/", ""), 200, "ok")
	})
}

func TestBytesAfterAResponseReachNoClient(t *testing.T) {
	const stray = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"
	length := "Content-Length: " + strconv.Itoa(len(stray)) + "\r\n\r\n"
	for name, c := range map[string]struct{ method, head string }{
		"HEAD":    {"HEAD", "HTTP/1.1 200 OK\r\n" + length},
		"204":     {"GET", "HTTP/1.1 204 No Content\r\n" + length},
		"304":     {"GET", "HTTP/1.1 304 Not Modified\r\n" + length},
		"length":  {"GET", okResponse},
		"chunked": {"GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"},
	} {
		for _, late := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " late=", late), func(t *testing.T) {
				bothWays(t, func(g *rig) {
					answered, sent := make(chan bool, 1), make(chan bool, 1)
					g.start(g.rawNode(func(w *wire) {
						for head := w.head(); head != ""; head = w.head() {
							switch {
							case !strings.Contains(head, "/first"):
								w.send(okResponse)
								continue
							case late:
								w.send("%s", c.head)
								<-answered
								w.send(stray)
							default:
								w.send("%s%s", c.head, stray)
							}
							sent <- true
						}
					}))
					g.must(g.do(c.method, "/first", "").err)
					answered <- true
					receive(g, sent)
					g.expect(g.do("POST", "/", ""), 200, "ok")
				})
			})
		}
	}
}

// isMadeOf reports whether text is copies of a marker, and then an ending.
func isMadeOf(text, marker, ending string) bool {
	return marker != "" && text == strings.Repeat(marker, len(text)/len(marker))+ending
}

func TestNoMarkerEverReachesTheWrongClient(t *testing.T) {
	bothWaysAlone(t, func(g *rig) {
		var posts sync.Map
		node := func(w http.ResponseWriter, r *http.Request) {
			marker := r.Header.Get("X-Marker")
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			if r.URL.RawQuery != marker || !isMadeOf(string(body), marker, "") {
				g.Errorf("request %s arrived as %s with %.40q", marker, r.URL, body)
			}
			if _, twice := posts.LoadOrStore(marker, true); twice && r.Method == http.MethodPost {
				g.Errorf("POST %s ran twice", marker)
			}
			response := strings.Repeat(marker, []int{1, 300, 9000}[rand.N(3)]) + "end"
			w.Header().Set("X-Marker", marker)
			if rand.N(2) == 0 {
				w.Header().Set("Content-Length", strconv.Itoa(len(response)))
			}
			switch rand.N(20) {
			case 0:
				panic(http.ErrAbortHandler)
			case 1:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 2:
				_, _ = io.WriteString(w, response[:len(response)-3])
				_ = http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			case 3:
				time.Sleep(60 * time.Millisecond)
			}
			_, _ = io.WriteString(w, response)
		}
		g.opts.Strategy, g.opts.Breaker.Failures = pool.WeightedRoundRobin(), 1000
		g.start(g.node(node), g.node(node), g.deadNode())

		var whole atomic.Int32
		var clients sync.WaitGroup
		const count = 2000
		for i := range count {
			clients.Go(func() {
				random, marker := rand.New(rand.NewPCG(1, uint64(i))), fmt.Sprintf("m%06d", i)
				body := strings.Repeat(marker, []int{0, 1, 500, 10000}[random.IntN(4)])
				r := g.request([]string{"POST", "PUT"}[random.IntN(2)], "/?"+marker, strings.NewReader(body))
				r.Header.Set("X-Marker", marker)
				r.GetBody = nil // or the test's own client might repeat it
				if random.IntN(5) == 0 {
					ctx, cancel := context.WithTimeout(g.Context(), time.Duration(random.IntN(2000))*time.Millisecond)
					defer cancel()
					r = r.WithContext(ctx)
				}
				got := g.send(r)
				if os.IsTimeout(got.err) && r.Context().Err() == nil {
					g.Errorf("client %s was left hanging: %v", marker, got.err)
				}
				if got.err != nil || strings.HasPrefix(got.text, `{"ok":false`) {
					return
				}
				if got.Header.Get("X-Marker") != marker || !isMadeOf(got.text, marker, "end") {
					g.Errorf("client %s got %d %s with %.40q", marker, got.StatusCode, got.Header.Get("X-Marker"), got.text)
				}
				whole.Add(1)
			})
		}
		clients.Wait()
		if whole.Load() < count/2 {
			g.Errorf("%d of %d answers came whole", whole.Load(), count)
		}
		g.eventually("every lease is back", func(s pool.Snapshot) bool { return s.Nodes[0].Active+s.Nodes[1].Active+s.Nodes[2].Active == 0 })
	})
}

func TestANodeThatStopsListeningHasItsConnectionsClosed(t *testing.T) {
	t.Parallel()
	for name, live := range map[string]pool.ProbeFunc{"connect": proxy.ConnectProbe(waitLimit), "path": proxy.HTTPProbe("/live", http.Header{}, waitLimit)} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(g *rig) {
				var open atomic.Int32
				// No other test listens at this address, so its port stays free.
				old := g.accept("127.0.0.2:0", func(conn net.Conn) {
					open.Add(1)
					w := g.newWire(conn)
					_ = conn.SetDeadline(time.Time{})
					go func() {
						defer open.Add(-1)
						defer conn.Close()
						for w.head() != "" {
							w.send(okResponse)
						}
					}()
				})
				g.opts.Probes.Off, g.opts.Probes.Live, g.opts.Probes.LiveInterval = false, live, 50*time.Millisecond
				g.start("http://"+old.Addr().String(), g.node(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("new")) }))
				g.expect(g.do("GET", "/", ""), 200, "ok")
				g.must(old.Close())
				g.eventually("its connections are closed", func(pool.Snapshot) bool {
					equal(g, "status", g.do("GET", "/", "").StatusCode, 200)
					return open.Load() == 0
				})
				g.expect(g.do("GET", "/", ""), 200, "new")
			})
		})
	}
}
