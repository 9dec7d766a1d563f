package simulate

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	// Other braces, as in JSON, are text.
	variablePart = regexp.MustCompile(`\{[^{}"]*(\.\.|\|)[^{}"]*\}`)
	numberRange  = regexp.MustCompile(`^\{(\d{1,9})\.\.(\d{1,9})(:skew)?\}$`)
)

type headers []header

// header is a name, and a value with parts that are drawn for each request.
type header struct {
	name string
	// The value is text[0], a draw from variables[0], text[1], and so on.
	text      []string
	variables []func(*rand.Rand) string
}

func parseHeaders(lines []string) (headers, error) {
	var parsed headers
	for _, line := range lines {
		h, err := parseHeader(line)
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", line, err)
		}
		parsed = append(parsed, h)
	}
	return parsed, nil
}

func parseHeader(line string) (header, error) {
	name, value, found := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return header{}, errors.New("write it as 'Name: value', or with a value that varies, as in 'X-Tenant: t{1..50}'")
	}
	h := header{name: http.CanonicalHeaderKey(name), text: variablePart.Split(value, -1)}
	for _, part := range variablePart.FindAllString(value, -1) {
		variable, err := parseVariable(part)
		if err != nil {
			return header{}, err
		}
		h.variables = append(h.variables, variable)
	}
	return h, nil
}

func parseVariable(part string) (func(*rand.Rand) string, error) {
	if words := strings.Split(strings.Trim(part, "{}"), "|"); len(words) > 1 {
		return func(r *rand.Rand) string { return words[r.IntN(len(words))] }, nil
	}
	match := numberRange.FindStringSubmatch(part)
	if match == nil {
		return nil, fmt.Errorf("%s is not like {1..50}, {1..50:skew} or {a|b}", part)
	}
	first, _ := strconv.Atoi(match[1]) // nine digits always fit
	last, _ := strconv.Atoi(match[2])
	count := last - first + 1
	switch {
	case count < 1:
		return nil, fmt.Errorf("%s ends before it starts", part)
	case match[3] == "":
		return func(r *rand.Rand) string { return strconv.Itoa(first + r.IntN(count)) }, nil
	}
	// A uniform exponent gives the kth number a chance of about 1/k.
	return func(r *rand.Rand) string {
		return strconv.Itoa(first + min(int(math.Pow(float64(count+1), r.Float64())), count) - 1)
	}, nil
}

func (hs headers) draw(random *rand.Rand) http.Header {
	drawn := make(http.Header, len(hs))
	for _, h := range hs {
		var value strings.Builder
		for i, text := range h.text {
			value.WriteString(text)
			if i < len(h.variables) {
				value.WriteString(h.variables[i](random))
			}
		}
		drawn.Add(h.name, value.String())
	}
	return drawn
}

// key is the first header that varies, by which affinity is measured, or "".
func (hs headers) key() string {
	for _, h := range hs {
		if len(h.variables) > 0 {
			return h.name
		}
	}
	return ""
}

func (hs headers) names() (names []string) {
	for _, h := range hs {
		names = append(names, h.name)
	}
	return names
}
