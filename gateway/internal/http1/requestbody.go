package http1

import (
	"io"
	"sync/atomic"
)

// Body is a request's body on the server lane.
type Body struct {
	x *serverRequest
	// remaining is the largest number there is until a chunked body has ended.
	remaining atomic.Int64
	chunked   bool
	chunks    chunks
}

// Whole consumes the body and returns it, if it has a length and all of it has
// already arrived. The bytes are valid until the handler returns.
func (b *Body) Whole() ([]byte, bool) {
	in, length := &b.x.conn.in, b.remaining.Load()
	if int64(in.buffered()) < length {
		return nil, false
	}
	whole := in.take(length)
	b.consumed(length)
	return whole, true
}

func (b *Body) Read(p []byte) (n int, err error) {
	in, remaining := &b.x.conn.in, b.remaining.Load()
	if remaining == 0 {
		return 0, io.EOF
	}
	b.x.beforeBodyRead()
	if b.chunked {
		if n, err = b.chunks.read(in, in, p); err == io.EOF {
			b.x.request.Trailer = b.chunks.trailer
			b.consumed(remaining)
			return n, err
		}
	} else if n, err = in.Read(p[:min(int64(len(p)), remaining)]); b.consumed(int64(n)) {
		return n, io.EOF
	}
	// A client whose chunks are malformed is still there to be told so.
	if err != nil && !isTimeout(err) && err != errMalformedChunks { //nolint:errorlint // never wrapped
		b.x.cancel()
	}
	return n, unexpectedIfEOF(err)
}

func (b *Body) consumed(n int64) (all bool) {
	if all = b.remaining.Add(-n) == 0; all {
		b.x.considerWatch()
	}
	return all
}

// Close does nothing. The server deals with what is left unread.
func (b *Body) Close() error { return nil }
