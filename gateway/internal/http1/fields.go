package http1

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/bits"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Field is one header line. Its name is in canonical form.
type Field struct{ Name, Value string }

// Fields is a header in the order of its lines.
type Fields []Field

// Get returns the first value under a canonical name.
func (fs Fields) Get(name string) string {
	value, _ := fs.Lookup(name)
	return value
}

// Lookup is Get that tells an empty value from none.
func (fs Fields) Lookup(name string) (string, bool) {
	for _, f := range fs {
		if f.Name == name {
			return f.Value, true
		}
	}
	return "", false
}

// AppendHeader appends the lines of h, sorted by name.
func (fs Fields) AppendHeader(h http.Header) Fields {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			fs = append(fs, Field{name, value})
		}
	}
	return fs
}

// AddTo adds the lines to h.
func (fs Fields) AddTo(h http.Header) { fs.AddToWith(h, make([]string, len(fs))) }

// AddToWith is AddTo that carves the values' slices from room, which has one string for each line.
func (fs Fields) AddToWith(h http.Header, room []string) {
	for i, f := range fs {
		if earlier := h[f.Name]; earlier != nil {
			h[f.Name] = append(earlier, f.Value)
		} else {
			room[i] = f.Value
			h[f.Name] = room[i : i+1 : i+1]
		}
	}
}

// HasToken reports whether a comma-separated value lists a token, in any case.
func HasToken(value, token string) bool {
	return httpguts.HeaderValuesContainsToken([]string{value}, token)
}

// headLength finds the empty line that ends a message's head, looking no
// earlier than from. It returns 0 if there is none yet. A bare LF ends a line
// here, so that such a head is refused and not waited for.
func headLength(b []byte, from int) int {
	for at := max(from-2, 0); ; {
		i := bytes.IndexByte(b[at:], '\n')
		if i < 0 {
			return 0
		}
		at += i + 1
		switch rest := b[at:]; {
		case len(rest) > 1 && rest[0] == '\r' && rest[1] == '\n':
			return at + 2
		case len(rest) > 0 && rest[0] == '\n':
			return at + 1
		}
	}
}

// cutLine splits off a line that ends in CRLF, or returns nothing.
func cutLine(s string) (line, rest string) {
	i := strings.IndexByte(s, '\n')
	if i < 1 || s[i-1] != '\r' {
		return "", ""
	}
	return s[:i-1], s[i+1:]
}

// parseFields appends the lines of a head, up to the empty one. It refuses all
// that RFC 9112 §5 lets recipients treat differently: folding, space before the
// colon, bare line ends and control bytes. respelled means that some name was not canonical.
func parseFields(fs Fields, head string) (_ Fields, respelled, ok bool) {
	for !strings.HasPrefix(head, "\r\n") {
		colon, canonical := scanName(head)
		if colon == 0 || !strings.HasPrefix(head[colon:], ":") {
			return fs, respelled, false
		}
		name, rest := head[:colon], head[colon+1:]
		end := scanValue(rest)
		if head, ok = strings.CutPrefix(rest[end:], "\r\n"); !ok {
			return fs, respelled, false
		}
		if !canonical {
			name, respelled = textproto.CanonicalMIMEHeaderKey(name), true
		}
		fs = append(fs, Field{name, textproto.TrimString(rest[:end])})
	}
	return fs, respelled, true
}

// Classes of bytes.
const (
	tokenByte = 1 << iota
	lowerByte
	upperByte
	plainPathByte // stands for itself in a URL's path
)

var byteClass = func() (classes [256]uint8) {
	for c := range rune(128) {
		lower, upper, digit := 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9'
		for class, member := range map[uint8]bool{
			tokenByte: httpguts.IsTokenRune(c), lowerByte: lower, upperByte: upper,
			plainPathByte: lower || upper || digit || strings.ContainsRune("-_.~$&+,/:;=@", c),
		} {
			if member {
				classes[c] |= class
			}
		}
	}
	return classes
}()

// scanName measures the token that s starts with.
func scanName[T string | []byte](s T) (length int, canonical bool) {
	var wrong uint8
	wrongCase := uint8(lowerByte)
	for ; length < len(s); length++ {
		class := byteClass[s[length]]
		if class&tokenByte == 0 {
			break
		}
		wrong |= class & wrongCase
		wrongCase = upperByte
		if s[length] == '-' {
			wrongCase = lowerByte
		}
	}
	return length, wrong == 0
}

// scanValue measures s up to its first control byte other than a tab. It goes eight
// bytes at a time while it can, as cookies make values long.
func scanValue(s string) (length int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; length+8 <= len(s); length += 8 {
		word := binary.LittleEndian.Uint64([]byte(s[length : length+8]))
		del := word ^ ones*0x7f
		if controls := ((word-ones*' ')&^word | (del-ones)&^del) & highs; controls != 0 {
			length += bits.TrailingZeros64(controls) / 8
			break
		}
	}
	for length < len(s) && (s[length] >= ' ' && s[length] != 0x7f || s[length] == '\t') {
		length++
	}
	return length
}

// ValidValue is a faster httpguts.ValidHeaderFieldValue.
func ValidValue(s string) bool { return scanValue(s) == len(s) }

// ParseLength reads a Content-Length, or returns -1.
func ParseLength(s string) int64 {
	n, err := strconv.ParseUint(s, 10, 63)
	if err != nil {
		return -1
	}
	return int64(n)
}

// appendField leaves out a line that could end the head or start another line.
func appendField(b []byte, name, value string) []byte {
	if !httpguts.ValidHeaderFieldName(name) || !ValidValue(value) {
		return b
	}
	return Field{name, value}.appendTo(b)
}

func (f Field) appendTo(b []byte) []byte {
	return append(append(append(append(b, f.Name...), ": "...), f.Value...), "\r\n"...)
}

// appendTo is appendField for each line. Nearly all lines have been checked by a
// parser, so it first only counts the line ends, which is done many bytes at a time.
func (fs Fields) appendTo(b []byte) []byte {
	start := len(b)
	for _, f := range fs {
		b = f.appendTo(b)
	}
	if lines := b[start:]; bytes.Count(lines, []byte("\n")) == len(fs) && bytes.Count(lines, []byte("\r")) == len(fs) {
		return b
	}
	b = b[:start]
	for _, f := range fs {
		b = appendField(b, f.Name, f.Value)
	}
	return b
}
