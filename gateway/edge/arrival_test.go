package edge

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func TestRequestIDIsKeptIfSaneAndSentBothWays(t *testing.T) {
	d := serve(t, Arrival(nil, nil)(echo))
	made := map[string]bool{}
	for id, kept := range map[string]bool{
		"abc-123": true, "Root=1-67891233-abcdef": true,
		"": false, "a b": false, "<b>": false, "é": false, strings.Repeat("a", 129): false, "a\r\nX-Request-Id: b": false,
	} {
		a := d.send(t, "GET /", "X-Request-Id: "+id)
		got := a.header.Get("X-Request-Id")
		wantHeaders(t, a.seen.Header, map[string]string{"X-Request-Id": got})
		if kept != (got == id) || !kept && (len(got) != 32 || made[got]) {
			t.Errorf("%q became %q", id, got)
		}
		made[got] = true
	}
}

func TestConnectionCannotNameAwayOurHeaders(t *testing.T) {
	a := serve(t, Arrival(nil, nil)(echo)).send(t, "GET /",
		"Connection: x-private, X-Forwarded-For, Upgrade", "Connection: X-Request-Id,TE, X-User-Id",
		"X-Private: 1", "Upgrade: websocket", "TE: trailers")
	wantHeaders(t, a.seen.Header, map[string]string{
		"X-Private": "", "X-Forwarded-For": "127.0.0.1", "X-Request-Id": a.header.Get("X-Request-Id"),
		"Connection": "Upgrade, TE", "Upgrade": "websocket", "Te": "trailers",
	})
}

func TestRequestsWithoutAPathAreRefused(t *testing.T) {
	h := Arrival(nil, nil)(echo)
	equal(t, "GET *", serve(t, h).send(t, "GET *").status, 400)
	equal(t, "opaque", serve(t, h).send(t, "GET http:admin").status, 400)
	equal(t, "CONNECT", serve(t, h).send(t, "CONNECT example.com:443").status, 405)
}

func TestHTTP2CannotSayWhatHTTP1MayNot(t *testing.T) {
	server := httptest.NewUnstartedServer(Arrival(nil, nil)(echo))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	d := door(server.Listener.Addr().String())

	for _, fields := range [][3]string{{"GET /admin?", "/", "a"}, {"GET", "/admin HTTP/1.1", "a"}, {"GET", "/?a b", "a"}, {"GET", "/", "a b/c"}} {
		if body := d.sendHTTP2(t, ":method", fields[0], ":path", fields[1], ":authority", fields[2]); !strings.Contains(body, `"status":400`) {
			t.Errorf("%q: got %s", fields, body)
		}
	}
	for host, fields := range map[string][]string{"open.test": {":authority", "open.test", "host", "admin.test"}, "a.test": {"host", "a.test"}} {
		var got seen
		check(t, json.Unmarshal([]byte(d.sendHTTP2(t, append([]string{":method", "GET", ":path", "/"}, fields...)...)), &got))
		equal(t, "host", got.Host, host)
		wantHeaders(t, got.Header, map[string]string{"Host": ""})
	}
}

// sendHTTP2 sends names and values as they are, and returns the answer's body.
func (d door) sendHTTP2(t *testing.T, fields ...string) string {
	t.Helper()
	conn, err := net.Dial("tcp", string(d))
	check(t, err)
	defer conn.Close()
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for field := range slices.Chunk(append([]string{":scheme", "http"}, fields...), 2) {
		check(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
	}
	_, err = io.WriteString(conn, http2.ClientPreface)
	check(t, err)
	framer := http2.NewFramer(conn, conn)
	check(t, framer.WriteSettings())
	check(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
	for {
		frame, err := framer.ReadFrame()
		check(t, err)
		switch frame := frame.(type) {
		case *http2.DataFrame:
			return string(frame.Data())
		case *http2.RSTStreamFrame:
			t.Fatalf("%q: reset with %v", fields, frame.ErrCode)
		}
	}
}

var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func TestArrivalAllocatesOnlyTheIDAndOneSlice(t *testing.T) {
	h, w, r := Arrival(nil, nil)(nothing), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/a/b.json?c", nil)
	equal(t, "allocations", testing.AllocsPerRun(100, func() {
		clear(r.Header)
		h.ServeHTTP(w, r)
	}), 2)
}
