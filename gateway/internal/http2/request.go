package http2

import (
	"context"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/poolgate/gateway/internal/http1"
)

// serverStream is a request and its response, with the goroutine that runs its handler.
// One serves many requests of a busy connection, until one of them is aborted.
type serverStream struct {
	stream
	server   *serverConn
	assigned chan struct{} // has a token for each request, and is closed to end the goroutine

	ctx    context.Context // outlives a request that was not aborted
	cancel context.CancelFunc
	blank  *http.Request // carries the context, which has no setter

	request     http.Request
	url         url.URL
	header      http.Header
	fields      http1.Fields
	values      []string
	requestBody Body
	tooLarge    bool

	// These need the lock.
	readBy        instant
	readBySet     bool
	wantsContinue bool

	response
}

func newServerStream(c *serverConn) *serverStream {
	s := &serverStream{server: c, assigned: make(chan struct{}, 1), header: http.Header{}}
	s.init(&c.conn, s)
	s.requestBody.s, s.outHeader = s, http.Header{}
	s.fields, s.head = make(http1.Fields, 0, usualFields), make(http1.Fields, 0, usualFields)
	s.ctx, s.cancel = context.WithCancel(c.accepted.Context)
	s.blank = new(http.Request).WithContext(s.ctx)
	return s
}

// parse fills the request from a block, all but its header, and reports whether the
// block is a well-formed one (RFC 9113 §8.3.1).
func (s *serverStream) parse(b *block) bool {
	r := &s.request
	*r = *s.blank
	r.Method, r.Host, r.RequestURI, r.URL = b.pseudo[pseudoMethod], b.pseudo[pseudoAuthority], b.pseudo[pseudoPath], &s.url
	if s.tooLarge = b.tooLarge; b.tooLarge {
		r.ContentLength = -1
		return true
	}
	length, ok := b.contentLength()
	if !ok || b.invalid || b.hasPseudo&(1<<pseudoStatus) != 0 || b.endsStream && length > 0 || slices.ContainsFunc(b.fields, isForConnection) {
		return false
	}
	if r.ContentLength = length; b.endsStream {
		r.ContentLength = 0
	}
	scheme := b.pseudo[pseudoScheme]
	if r.Method == http.MethodConnect {
		s.url, r.RequestURI = url.URL{Host: r.Host}, r.Host
		return r.Host != "" && scheme == "" && b.pseudo[pseudoPath] == ""
	}
	return r.Method != "" && (scheme == "https" || scheme == "http") && !strings.Contains(r.Host, "@") && s.parseTarget(r.RequestURI)
}

func (s *serverStream) parseTarget(target string) bool {
	if http1.ParseTarget(&s.url, target) {
		return true
	}
	parsed, err := url.ParseRequestURI(target)
	if err != nil || target[0] != '/' && target != "*" {
		return false
	}
	s.url = *parsed
	return true
}

// begin opens the stream of a request that parse has taken, and starts its handler.
func (s *serverStream) begin(b *block) {
	s.open(b.id)
	s.gotHead, s.gotEnd, s.expected = true, b.endsStream, s.request.ContentLength
	s.readBy, s.readBySet, s.wantsContinue = 0, false, false
	s.fields, b.fields = b.fields, s.fields
	if s.request.Body = http.NoBody; !b.endsStream {
		s.request.Body = &s.requestBody
	}
	s.assigned <- struct{}{}
}

func (*serverStream) onHead(*block) error { return errProtocol } // the stream opens with its head

func (s *serverStream) onAbort() {
	s.cancel()
	s.body.drop()
	s.gotEnd = false // so that what is left can't pass for the whole body
}

func (s *serverStream) work() {
	http1.GrowStack()
	c := s.server
	for range s.assigned {
		completed := s.handle()
		c.mu.Lock()
		s.finish(completed)
		s.recycle()
		c.handlers--
		stays := s.err == nil && !c.parked && c.err == nil
		if stays {
			c.spare = append(c.spare, s)
		}
		c.mu.Unlock()
		if !stays {
			break
		}
	}
	s.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	s.stopTimers()
}

func (s *serverStream) handle() (completed bool) {
	s.clearResponse()
	switch {
	case s.ctx.Err() != nil:
		return false
	case s.tooLarge:
		http.Error(s, "431 Request Header Fields Too Large", http.StatusRequestHeaderFieldsTooLarge)
		return true
	}
	r := &s.request
	r.Proto, r.ProtoMajor, r.Header = "HTTP/2.0", 2, s.header
	s.fillHeader()
	return s.server.accepted.Handle(s, r)
}

// fillHeader gives the header the form that net/http does.
func (s *serverStream) fillHeader() {
	r, h := &s.request, s.header
	clear(h)
	s.values = slices.Grow(s.values[:0], len(s.fields))[:len(s.fields)]
	s.fields.AddToWith(h, s.values)
	for _, f := range s.fields {
		switch f.Name {
		case "Cookie": // RFC 9113 §8.2.3
			if crumbs := h[f.Name]; len(crumbs) > 1 {
				h[f.Name] = append(crumbs[:0], strings.Join(crumbs, "; "))
			}
		case "Host":
			if delete(h, f.Name); r.Host == "" {
				r.Host = f.Value
			}
		case "Expect":
			if s.wantsContinue = s.wantsContinue || http1.HasToken(f.Value, "100-continue"); s.wantsContinue {
				delete(h, f.Name)
			}
		case "Trailer":
			delete(h, f.Name)
			s.declareTrailers(f.Value)
		}
	}
}

func (s *serverStream) declareTrailers(names string) {
	for name := range strings.SplitSeq(names, ",") {
		switch name = http.CanonicalHeaderKey(textproto.TrimString(name)); name {
		case "Transfer-Encoding", "Trailer", "Content-Length":
		default:
			if s.request.Trailer == nil {
				s.request.Trailer = http.Header{}
			}
			s.request.Trailer[name] = nil
		}
	}
}

// SetReadDeadline limits reads of the body, for [http.ResponseController]. Until it is
// called, each read has the server's BodyTimeout.
func (s *serverStream) SetReadDeadline(t time.Time) error {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.readBy, s.readBySet = instantOf(t), true
	s.readable.wake()
	return nil
}
