package http2

import (
	"golang.org/x/net/http2/hpack"

	"example.com/poolgate/gateway/internal/http1"
)

// encoder turns fields into a header block.
type encoder struct {
	hpack *hpack.Encoder
	// indexed are the fields that hpack has written as one byte since its table last
	// changed. Most fields of a busy connection are here, which saves their checks and lookups.
	indexed []indexedField
}

type indexedField struct {
	http1.Field
	code byte
}

// outputQueue takes hpack's bytes.
type outputQueue struct{ *conn }

func (c outputQueue) Write(p []byte) (int, error) {
	c.queue(p)
	return len(p), nil
}

func (c *conn) setTableSize(size uint32) {
	if size != c.hpack.MaxDynamicTableSize() {
		c.hpack.SetMaxDynamicTableSize(size)
		c.indexed = nil
	}
}

// encodePseudo adds a pseudo-header to the HEADERS frame that was queued last.
func (c *conn) encodePseudo(f http1.Field) {
	if !c.repeat(f) {
		c.encodeAs(f.Name, f)
	}
}

// encode adds the valid fields to the HEADERS frame that was queued last.
func (c *conn) encode(fields http1.Fields) {
	for _, f := range fields {
		if f.Name == "" || f.Name[0] == ':' || c.repeat(f) {
			continue
		}
		if name := wireNames.get(f.Name); name != "" && http1.ValidValue(f.Value) && !isForConnection(f) {
			c.encodeAs(name, f)
		}
	}
}

// repeat adds a field if it is in indexed, and reports whether it was.
func (c *conn) repeat(f http1.Field) bool {
	for _, known := range c.indexed {
		if known.Field == f {
			c.out = append(c.out, known.code)
			return true
		}
	}
	return false
}

func (c *conn) encodeAs(name string, f http1.Field) {
	at, literal := len(c.out), staysOutOfTable(f)
	_ = c.hpack.WriteField(hpack.HeaderField{Name: name, Value: f.Value, Sensitive: literal})
	switch {
	case literal:
	case len(c.out) > at+1: // it may have entered the table, which renumbers the others
		clear(c.indexed)
		c.indexed = c.indexed[:0]
	case len(c.indexed) < usualFields:
		c.indexed = append(c.indexed, indexedField{f, c.out[at]})
	}
}

// staysOutOfTable is true of secrets, which another user of the connection could guess at
// by the size of its own headers (RFC 7541 §7.1.3), and of values that seldom come again.
func staysOutOfTable(f http1.Field) bool {
	const guessable = 20
	switch f.Name {
	case "Authorization", "X-Api-Key",
		"X-Request-Id", "Traceparent", "Grpc-Timeout", "Content-Length", "Content-Range", "Etag", "Age":
		return true
	case "Cookie":
		return len(f.Value) < guessable
	}
	return false
}
