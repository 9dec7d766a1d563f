package http1

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
)

// MaxResponseHead limits a response's head, with the 1xx heads before it.
const MaxResponseHead = 1 << 20

// ErrMalformed means that what came back was not an HTTP response. The parser's
// own words are left out, because they quote the node's bytes.
var ErrMalformed = errors.New("malformed HTTP response")

// Response is the head of a response.
type Response struct {
	Status int
	// Header's room is used again by the next response that is read into it.
	Header Fields
	// ContentLength is that of the body that follows, or -1 if it is not known.
	ContentLength int64
	// Spelling is valid until the connection's next request. It may be nil.
	Spelling *Spelling
}

var bufferedReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferSize) }}

// clientBody is the state of a response's body.
type clientBody struct {
	remaining  int64 // -1 for a body that ends with the connection
	ended      bool
	lastOnConn bool
	switched   bool // to another protocol
	chunked    bool
	chunks     chunks
	waitErr    error

	// Unusual responses are read by the standard library.
	buffered *bufio.Reader
	std      *http.Response
}

func (c *ClientConn) readResponse(req *Request, resp *Response) error {
	for budget := MaxResponseHead; budget > 0; {
		head, err := c.readHead()
		if err != nil {
			return err
		}
		respelled, ok := c.parseHead(head, req.Method, resp)
		c.spelling.learnIf(respelled || !ok, c.in.bytes())
		if resp.Spelling = &c.spelling; !ok {
			return c.readStdResponse(req, resp)
		}
		c.in.take(int64(len(head)))
		if resp.Status >= http.StatusOK {
			return nil
		}
		if resp.Status == http.StatusSwitchingProtocols {
			return c.switchProtocols(req, resp)
		}
		req.inform(resp)
		budget -= len(head)
	}
	return ErrMalformed
}

// switchProtocols accepts a 101 that was asked for and names its protocol (RFC 9110 §7.8).
func (c *ClientConn) switchProtocols(req *Request, resp *Response) error {
	c.body.lastOnConn = true
	for _, f := range resp.Header {
		if f.Name == "Connection" && HasToken(f.Value, "upgrade") && req.Upgrade != "" && resp.Header.Get("Upgrade") != "" {
			c.body.switched = true
			return nil
		}
	}
	return ErrMalformed
}

func (r *Request) inform(resp *Response) {
	if r.OnInformational != nil {
		r.OnInformational(resp.Status, resp.Header)
	}
}

// readHead returns the next head without consuming it, or "" for one that is
// too long or plainly not for the lane.
func (c *ClientConn) readHead() (string, error) {
	const start = "HTTP/1.1 "
	for scanned := 0; ; {
		b := c.in.bytes()
		c.heard = c.heard || len(b) > 0
		if n := headLength(b, scanned); n > 0 {
			return string(b[:n]), nil
		}
		if len(b) == bufferSize || len(b) >= len(start) && string(b[:len(start)]) != start {
			return "", nil
		}
		scanned = len(b)
		if err := c.await(c.in.fill); err != nil {
			return "", err
		}
	}
}

// parseHead reports whether the lane takes a head: plain HTTP/1.1, framed in
// one way at most.
func (c *ClientConn) parseHead(head, method string, resp *Response) (respelled, ok bool) {
	line, head := cutLine(head)
	line, ok = strings.CutPrefix(line, "HTTP/1.1 ")
	code, _, _ := strings.Cut(line, " ")
	resp.Status = int(ParseLength(code))
	if !ok || len(code) != 3 || resp.Status < 100 {
		return false, false
	}
	if resp.Header, respelled, ok = parseFields(resp.Header[:0], head); !ok {
		return false, false
	}
	body, framings := clientBody{remaining: -1}, 0
	for _, f := range resp.Header {
		switch f.Name {
		case "Content-Length":
			body.remaining = ParseLength(f.Value)
			ok = ok && body.remaining >= 0
			framings++
		case "Transfer-Encoding":
			body.chunked = true
			ok = ok && f.Value == "chunked"
			framings++
		case "Connection":
			body.lastOnConn = body.lastOnConn || HasToken(f.Value, "close")
		case "Trailer":
			ok = false // net/http has rules about the names
		}
	}
	if !ok || framings > 1 {
		return false, false
	}
	if HasNoBody(method, resp.Status) {
		body.remaining, body.chunked = 0, false
	}
	body.lastOnConn = body.lastOnConn || body.remaining < 0 && !body.chunked
	body.ended = body.remaining == 0
	c.body, resp.ContentLength = body, body.remaining
	return respelled, true
}

// readStdResponse has net/http read what the lane does not take. The
// connection is in doubt, and is not used again.
func (c *ClientConn) readStdResponse(req *Request, resp *Response) error {
	c.body = clientBody{lastOnConn: true}
	limit := &io.LimitedReader{R: connReader{c}, N: MaxResponseHead}
	reader, _ := bufferedReaders.Get().(*bufio.Reader)
	reader.Reset(limit)
	c.body.buffered = reader
	for {
		std, err := http.ReadResponse(reader, &http.Request{Method: req.Method}) //nolint:bodyclose // Finish closes the connection
		if _, ok := errors.AsType[transportError](err); ok {
			return err
		}
		if err != nil || std.StatusCode < 100 {
			return ErrMalformed
		}
		resp.From(std)
		if resp.Status >= http.StatusOK {
			limit.N, c.body.std = math.MaxInt64, std
			return nil
		}
		if resp.Status == http.StatusSwitchingProtocols {
			return c.switchProtocols(req, resp)
		}
		req.inform(resp)
	}
}

// From fills the head from a response that net/http has read.
func (r *Response) From(std *http.Response) {
	r.Status, r.ContentLength = std.StatusCode, std.ContentLength
	r.Header = r.Header[:0].AppendHeader(std.Header)
	for name := range std.Trailer {
		r.Header = append(r.Header, Field{"Trailer", name})
	}
	if HasNoBody(std.Request.Method, r.Status) {
		r.ContentLength = 0
	}
}
