package proxy

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"example.com/poolgate/gateway/http1"
)

// Answer is a node's response, with its body still to be read.
type Answer struct {
	http1.Response

	upstream *Upstream // nil unless it is open
	lane     *http1.ClientConn
	flight   *flight
	inDoubt  bool

	// Bytes that were read ahead come first, then whatever the pump has.
	ahead []byte
	pump  *pump
}

func (a *Answer) open(u *Upstream, call *Call, lane *http1.ClientConn, f *flight) {
	if f != nil {
		f.answer.Request = &http.Request{Method: call.Method}
		a.From(f.answer)
	}
	a.upstream, a.lane, a.flight = u, lane, f
	framed := call.Method == http.MethodHead
	for _, field := range a.Header {
		switch field.Name {
		case "Keep-Alive":
			u.keepAlive.note(field.Value)
		case "Content-Length", "Transfer-Encoding":
			framed = framed || field.Value != "0"
		}
	}
	a.inDoubt = framed && a.ContentLength == 0
}

// IsOpen reports whether the answer has been received and not closed.
func (a *Answer) IsOpen() bool { return a.upstream != nil }

func (a *Answer) source() io.Reader {
	if a.lane != nil {
		return a.lane
	}
	return a.flight
}

// Read reads the body. One that was cut ends with an error other than io.EOF.
func (a *Answer) Read(p []byte) (int, error) {
	switch {
	case len(a.ahead) > 0:
		n := copy(p, a.ahead)
		a.ahead = a.ahead[n:]
		return n, nil
	case a.pump != nil:
		return a.pump.Read(p)
	}
	return a.source().Read(p)
}

// whole returns the body if all of it has arrived, valid until Close.
func (a *Answer) whole() ([]byte, bool) {
	if a.lane != nil && a.pump == nil {
		return a.lane.Whole()
	}
	if a.flight != nil && a.flight.conn == nil && a.flight.answer.ContentLength == 0 {
		// HTTP/2 can follow a length of zero with trailers that it did not declare.
		if _, err := a.Read(nil); err != io.EOF {
			return nil, false
		}
	}
	return nil, a.ContentLength == 0 && len(a.trailer()) == 0
}

// ready reports whether a Read is known not to block.
func (a *Answer) ready() bool {
	return len(a.ahead) > 0 || a.lane != nil && a.pump == nil && a.lane.Buffered()
}

func (a *Answer) trailer() http.Header {
	if a.lane != nil {
		return a.lane.Trailer()
	}
	return a.flight.answer.Trailer
}

// readAhead takes in up to limit bytes of the body, for no longer than patience,
// and leaves them to be read. It reports whether the body has turned out broken.
func (a *Answer) readAhead(limit int, patience time.Duration) (broken bool) {
	if a.pump == nil {
		a.pump = &pump{source: a.source()}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for len(a.ahead) < limit && a.pump.wait(ctx, 0) == nil {
		a.ahead, a.pump.pending = append(a.ahead, a.pump.pending...), nil
		if a.pump.err != nil {
			return a.pump.err != io.EOF
		}
	}
	return false
}

// Close gives the connection back, or closes it if the body was not read to its
// end. It does nothing to an answer that is not open.
func (a *Answer) Close() {
	u := a.upstream
	if u == nil {
		return
	}
	if a.pump != nil {
		a.pump.close(a.interrupt)
	}
	if a.lane != nil {
		a.lane.Whole() // a short body that nobody wants need not cost the connection
		if a.lane.Finish() {
			u.laneIdle.put(a.lane, u.keepAlive.limit(true), a.inDoubt)
		}
	} else if a.flight.close() {
		u.generalIdle.put(a.flight.conn, u.keepAlive.limit(true), a.inDoubt)
	}
	clear(a.Header)
	*a = Answer{Response: http1.Response{Header: a.Header[:0]}}
}

func (a *Answer) interrupt() {
	if a.lane != nil {
		a.lane.Interrupt()
	} else {
		a.flight.cancel(context.Canceled)
	}
}

// maxZstdWindow is what RFC 9659 allows in HTTP.
const maxZstdWindow = 8 << 20

// Decompress returns up to limit bytes of what body stands for under a
// Content-Encoding. A body that is cut or broken gives what can be recovered.
func Decompress(body []byte, encoding string, limit int) []byte {
	var decoded io.Reader
	var err error
	switch source := bytes.NewReader(body); strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		decoded, err = gzip.NewReader(source)
	case "deflate":
		decoded, err = zlib.NewReader(source)
	case "br":
		decoded = brotli.NewReader(source)
	case "zstd":
		decoded, err = zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	default:
		return body[:min(len(body), limit)]
	}
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(decoded, int64(limit)))
	return plain
}
