// Package reply writes what the gateway itself says to a client: its errors, in
// the form that each kind of client reads, and the pages of an outage. It
// imports nothing of ours.
package reply

import (
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// RequestIDHeader carries a request's id to the node and back to the client.
const RequestIDHeader = "X-Request-Id"

// Category is the kind of an error, in a word that a program can switch on.
type Category string

// The categories.
const (
	BadRequest   Category = "bad_request"
	Unauthorized Category = "unauthorized"
	Forbidden    Category = "forbidden"
	NotFound     Category = "not_found"
	TooLarge     Category = "too_large"
	RateLimited  Category = "rate_limited"
	BadGateway   Category = "bad_gateway"
	Unavailable  Category = "unavailable"
	Timeout      Category = "timeout"
)

// Error is a response of the gateway's own. Its message is shown to the client,
// so it never holds a node's address.
type Error struct {
	Status     int
	Category   Category
	Message    string
	RetryAfter time.Duration
	// Challenge is the WWW-Authenticate header of a 401.
	Challenge string
	// Sent means that a node may have run the request.
	Sent bool
}

// A Format writes an error's status and body.
type Format func(http.ResponseWriter, *http.Request, Error)

func (e Error) Error() string { return e.Message }

// ServeHTTP responds with the error, in the format that suits the client.
func (e Error) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.Write(w, r, nil) }

// Write responds with the error in a format, or given nil, as ServeHTTP does.
func (e Error) Write(w http.ResponseWriter, r *http.Request, format Format) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	if e.RetryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds()))))
	}
	if e.Challenge != "" {
		h.Set("WWW-Authenticate", e.Challenge)
	}
	switch {
	case format != nil:
	case IsGRPC(r), IsGRPCWeb(r):
		format = asGRPC
	case isNavigation(r), e.Status == http.StatusServiceUnavailable && IsPageLoad(r):
		format = asPage
	default:
		format = asJSON
	}
	format(w, r, e)
}

// OnReject is told of the requests that end before they reach a pool. It may be nil.
type OnReject func(http.ResponseWriter, *http.Request, Error)

// Refuse responds with an error, and reports it.
func (o OnReject) Refuse(w http.ResponseWriter, r *http.Request, e Error) {
	e.ServeHTTP(w, r)
	o.Report(w, r, e)
}

// Report calls the function, unless it is nil.
func (o OnReject) Report(w http.ResponseWriter, r *http.Request, e Error) {
	if o != nil {
		o(w, r, e)
	}
}

// IsGRPC reports whether the request is a gRPC call.
func IsGRPC(r *http.Request) bool {
	if r.ProtoMajor != 2 {
		return false
	}
	contentType := r.Header["Content-Type"]
	return len(contentType) > 0 && strings.HasPrefix(contentType[0], "application/grpc")
}

// IsGRPCWeb reports whether the request is a gRPC-Web call, which any version of HTTP can carry.
func IsGRPCWeb(r *http.Request) bool {
	const webType = "application/grpc-web"
	contentType := r.Header.Get("Content-Type")
	return len(contentType) >= len(webType) && strings.EqualFold(contentType[:len(webType)], webType)
}

// IsPageLoad reports whether a browser is navigating to the request's URL.
// Browsers send Sec-Fetch-Mode to secure origins alone, hence the second test.
func IsPageLoad(r *http.Request) bool {
	if r.Method != http.MethodGet {
		return false
	}
	if mode := r.Header["Sec-Fetch-Mode"]; len(mode) > 0 {
		return mode[0] == "navigate"
	}
	accept := r.Header["Accept"]
	return len(accept) > 0 && strings.HasPrefix(accept[0], "text/html")
}

// isNavigation reports whether a browser will show the response as a page, be it
// to a link or a form. Some HTTP libraries ask for HTML too, but not for an upgrade.
func isNavigation(r *http.Request) bool {
	if mode := r.Header["Sec-Fetch-Mode"]; len(mode) > 0 {
		return mode[0] == "navigate"
	}
	return r.Header["Upgrade-Insecure-Requests"] != nil && strings.HasPrefix(r.Header.Get("Accept"), "text/html")
}

func asJSON(w http.ResponseWriter, r *http.Request, e Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.Status)
	_ = json.NewEncoder(w).Encode(struct {
		OK        bool     `json:"ok"`
		Status    int      `json:"status"`
		Error     string   `json:"error"`
		Category  Category `json:"category"`
		RequestID string   `json:"request_id"`
	}{false, e.Status, e.Message, e.Category, r.Header.Get(RequestIDHeader)})
}

// asGRPC sends a trailers-only response, in which the HTTP status is always 200.
func asGRPC(w http.ResponseWriter, r *http.Request, e Error) {
	w.Header().Set("Content-Type", "application/grpc")
	if IsGRPCWeb(r) {
		// Clients choose their decoder by the type, and a page's script sees only exposed headers.
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		w.Header().Add("Access-Control-Expose-Headers", "Grpc-Status, Grpc-Message")
	}
	e.SetGRPCStatus(w.Header(), "")
	w.WriteHeader(http.StatusOK)
}

// SetGRPCStatus puts the error in a header, or with [http.TrailerPrefix] in a trailer.
func (e Error) SetGRPCStatus(h http.Header, prefix string) {
	code := "14" // UNAVAILABLE
	switch e.Category {
	case BadRequest:
		code = "3" // INVALID_ARGUMENT
	case Timeout:
		code = "4" // DEADLINE_EXCEEDED
	case TooLarge, RateLimited:
		code = "8" // RESOURCE_EXHAUSTED
	case NotFound:
		code = "12" // UNIMPLEMENTED
	case Forbidden:
		code = "7" // PERMISSION_DENIED
	case Unauthorized:
		code = "16" // UNAUTHENTICATED
	case BadGateway, Unavailable:
	}
	h[prefix+"Grpc-Status"] = []string{code}
	h[prefix+"Grpc-Message"] = []string{url.PathEscape(e.Message)}
}
