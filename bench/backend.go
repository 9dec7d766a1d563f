//go:build linux

package main

import (
	"context"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// An SSE response is this event, so many times.
const (
	event  = "data: {\"id\":\"evt_0001\",\"type\":\"delta\",\"text\":\"a few words of a response\"}\n\n"
	events = 10
)

// A backend is a node inside bench. It can stop, slow down and fill up, and it counts requests.
type backend struct {
	addr   string
	server *http.Server

	delay       atomic.Int64 // before each response, as a time.Duration
	failUploads atomic.Bool
	capacity    atomic.Int64 // if set, requests past this many at a time get 503
	// workers, if set, has room for the requests that run. The others queue, and
	// run even if their client has left.
	workers atomic.Pointer[chan struct{}]
	// If set, one request in so many gets 503, or takes a second.
	failOneIn, stallOneIn atomic.Int64
	// A frozen node accepts connections and responds to nothing, as under SIGSTOP.
	frozen atomic.Bool

	active, refused atomic.Int64
	answered        atomic.Int64 // on /quick and /slow
	lastAsked       atomic.Int64 // when an LLM call last arrived, in Unix nanoseconds

	mu   sync.Mutex
	runs map[string]int // by the request's id
}

func (b *backend) start() error {
	l, err := net.Listen("tcp", b.addr)
	if err != nil {
		return err
	}
	small := smallBody()
	mux := http.NewServeMux()
	mux.HandleFunc("/", b.work)
	mux.HandleFunc("/healthz", func(_ http.ResponseWriter, r *http.Request) { b.hangIfFrozen(r) })
	mux.HandleFunc("/items/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	for path, delay := range map[string]time.Duration{"/quick": 0, "/slow": 100 * time.Millisecond} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(delay)
			fmt.Fprint(w, small)
			b.answered.Add(1)
		})
	}
	mux.HandleFunc("/sse", func(w http.ResponseWriter, _ *http.Request) {
		for range events {
			sendEvent(w, event)
		}
	})
	mux.HandleFunc("/upload", b.upload)
	mux.HandleFunc("/chat", echoMessages)
	mux.HandleFunc("/sink", sink)
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		sendEvent(w, event)
		<-r.Context().Done()
	})
	mux.HandleFunc("/socket", echoSocket)
	mux.HandleFunc("/llm/", b.provider)
	server := &http.Server{Handler: mux, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	b.server = server
	go server.Serve(l) //nolint:errcheck // it ends when the server is stopped
	return nil
}

// stop lets running requests finish, as a deploy does. kill does not.
func (b *backend) stop(ctx context.Context) error { return b.server.Shutdown(ctx) }
func (b *backend) kill()                          { b.server.Close() }

// record counts one run of a request.
func (b *backend) record(r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.runs[r.URL.RawQuery]++
}

// ran counts the requests that ran at least so many times.
func (b *backend) ran(times int) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, runs := range b.runs {
		if id != "" && runs >= times {
			n++
		}
	}
	return n
}

// work answers with the request's id, which is its query, and its body.
func (b *backend) work(w http.ResponseWriter, r *http.Request) {
	defer b.active.Add(-1)
	if active, limit := b.active.Add(1), b.capacity.Load(); limit > 0 && active > limit || oneIn(&b.failOneIn) {
		b.refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	b.record(r)
	if workers := b.workers.Load(); workers != nil {
		*workers <- struct{}{}
		defer func() { <-*workers }()
	}
	if oneIn(&b.stallOneIn) {
		time.Sleep(time.Second)
	}
	time.Sleep(time.Duration(b.delay.Load()))
	b.hangIfFrozen(r)
	w.Header().Set("X-Node", b.addr)
	fmt.Fprint(w, r.URL.RawQuery, string(body))
}

func oneIn(n *atomic.Int64) bool { return n.Load() > 0 && rand.Int64N(n.Load()) == 0 }

// hangIfFrozen sends no byte for as long as the connection lasts.
func (b *backend) hangIfFrozen(r *http.Request) {
	if b.frozen.Load() {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
}

// upload answers with the body's checksum, and only after reading it whole.
func (b *backend) upload(w http.ResponseWriter, r *http.Request) {
	sum := checksum(r.Body)
	b.record(r)
	if b.failUploads.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprint(w, sum)
}

func checksum(r io.Reader) string {
	sum := crc32.NewIEEE()
	size, err := io.Copy(sum, r)
	if err != nil {
		return err.Error()
	}
	return strconv.FormatInt(size, 10) + " bytes, CRC " + strconv.Itoa(int(sum.Sum32()))
}

func sendEvent(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

// echoSocket accepts a WebSocket (RFC 6455, section 4.2.2) and returns its bytes unparsed.
func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	accept := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n",
		base64.StdEncoding.EncodeToString(accept[:]))
	// Until either side leaves. Between bare sockets, io.Copy would hold a pipe for each.
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{buffered}, make([]byte, 512))
}
