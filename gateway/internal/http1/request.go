package http1

import (
	"context"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// serverRequest is a request and its response on the server lane. One serves all the
// requests of a busy connection, and never those of another.
type serverRequest struct {
	conn  *serverConn
	began time.Time

	request   http.Request
	blank     *http.Request // carries the context, which has no setter
	url       url.URL
	header    http.Header
	fields    Fields
	values    []string
	body      Body
	peer      Peer
	respelled bool

	hijacked, detached bool

	response
	watcher
}

func newServerRequest(c *serverConn) *serverRequest {
	x := &serverRequest{conn: c, header: http.Header{}}
	x.outHeader = http.Header{}
	x.body.x, x.peer.socket = x, SocketOf(c.conn)
	// Not derived from the server's, whose lock every connection would share.
	x.ctx, x.cancel = context.WithCancel(context.Background())
	x.blank = new(http.Request).WithContext(clientContext{x.ctx, x})
	return x
}

// parse fills the request from a head, and reports whether the lane takes it:
// plain HTTP/1.1, framed in one way at most.
func (x *serverRequest) parse(head string) bool {
	line, head := cutLine(head)
	line, isHTTP11 := strings.CutSuffix(line, " HTTP/1.1")
	method, target, _ := strings.Cut(line, " ")
	if !isHTTP11 || !httpguts.ValidHeaderFieldName(method) || method == http.MethodConnect || !ParseTarget(&x.url, target) {
		return false
	}
	var ok bool
	if x.fields, x.respelled, ok = parseFields(x.fields[:0], head); !ok {
		return false
	}

	r := &x.request
	*r = *x.blank
	host, framings := -1, 0
	var upgrades, declaresTrailers bool
	for i, f := range x.fields {
		switch f.Name {
		case "Host":
			ok = ok && host < 0 && httpguts.ValidHostHeader(f.Value)
			host, r.Host = i, f.Value
		case "Content-Length":
			r.ContentLength = ParseLength(f.Value)
			ok = ok && r.ContentLength >= 0
			framings++
		case "Transfer-Encoding":
			r.ContentLength, r.TransferEncoding = -1, []string{"chunked"}
			ok = ok && f.Value == "chunked"
			framings++
		case "Trailer":
			declaresTrailers = true // net/http has rules about the names
		case "Upgrade":
			upgrades = true
		case "Connection":
			r.Close = r.Close || HasToken(f.Value, "close")
		case "Expect":
			return false
		}
	}
	if !ok || host < 0 || framings > 1 || upgrades && r.ContentLength != 0 || declaresTrailers && r.ContentLength < 0 {
		return false
	}
	x.fields = slices.Delete(x.fields, host, host+1)
	length := r.ContentLength
	if x.body.chunked = length < 0; x.body.chunked {
		x.fields = slices.DeleteFunc(x.fields, func(f Field) bool { return f.Name == "Transfer-Encoding" })
		x.body.chunks, length = chunks{}, math.MaxInt64
	}
	x.values = slices.Grow(x.values[:0], len(x.fields))[:len(x.fields)]
	clear(x.header)
	x.fields.AddToWith(x.header, x.values)

	r.Method, r.RequestURI, r.URL, r.Header = method, target, &x.url, x.header
	r.Proto, r.ProtoMajor, r.ProtoMinor = "HTTP/1.1", 1, 1
	r.RemoteAddr, r.TLS = x.conn.remote, x.conn.tls
	r.Body = http.NoBody
	if x.body.remaining.Store(length); length > 0 {
		r.Body = &x.body
	}
	return true
}

// ParseTarget reports whether a target is a path and query in printable ASCII, and if so parses it.
func ParseTarget(into *url.URL, target string) bool {
	path, query, hasQuery := strings.Cut(target, "?")
	if !strings.HasPrefix(path, "/") {
		return false
	}
	common := uint8(plainPathByte)
	for i := range len(target) {
		if c := target[i]; c <= ' ' || c > '~' {
			return false
		} else if i < len(path) {
			common &= byteClass[c]
		}
	}
	if common != 0 {
		*into = url.URL{Path: path, RawQuery: query, ForceQuery: hasQuery && query == ""}
		return true
	}
	u, err := url.ParseRequestURI(target)
	if err == nil {
		*into = *u
	}
	return err == nil
}
