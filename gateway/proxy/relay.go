package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"example.com/poolgate/gateway/http1"
	"example.com/poolgate/gateway/reply"
)

// smallAnswer fits a server's buffer, so writing it can't stall the handler.
const smallAnswer = 4 << 10

func (x *exchange) relay() (abort bool) {
	WriteHead(x.w, x.r, x.answer, x.route.EditResponse)
	err := RelayBody(x.w, x.r, x.answer, x.route.patienceFor(x.r))
	if x.summary.Err = err; err == nil {
		return false
	}
	if CallerLeft(err) || !reply.IsGRPC(x.r) || strings.Contains(x.r.Header.Get("Content-Type"), "grpc-web") {
		return true
	}
	// gRPC has its own way to say that a stream was cut, on which clients reconnect.
	cut := reply.Error{Category: reply.BadGateway, Message: "The backend's answer was cut"}
	if passedDeadline(err, x.call.Header) {
		cut = Refusal(errCallersDeadline)
	}
	cut.SetGRPCStatus(x.w.Header(), http.TrailerPrefix)
	return false
}

// WriteHead sends an answer's status and header, after those lines that w
// already has. If edit is not nil it may change them all.
func WriteHead(w http.ResponseWriter, r *http.Request, answer *Answer, edit func(http.Header)) {
	answer.Header = Relayed(answer.Header)
	_, hasTrailers := answer.Header.Lookup("Trailer")
	if lane, ok := w.(http1.FieldWriter); ok && edit == nil && !hasTrailers {
		lane.WriteFields(answer.Status, answer.Header)
		return
	}
	header := w.Header()
	answer.Header.AddTo(header)
	if hasTrailers && r.ProtoMajor == 1 && r.Method != http.MethodHead {
		delete(header, "Content-Length") // HTTP/1.1 has trailers on chunks alone
	}
	if edit != nil {
		edit(header)
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // present and empty, or net/http would guess one
	}
	w.WriteHeader(answer.Status)
}

// RelayBody passes on an answer's body and trailers, each piece as it comes. The
// caller has patience to take each piece. After an error the handler must abort.
func RelayBody(w http.ResponseWriter, r *http.Request, answer *Answer, patience time.Duration) error {
	out := NewStream(w, r, patience)
	if body, ok := answer.whole(); ok {
		if len(body) > smallAnswer {
			out.extendDeadline()
		}
		if len(body) == 0 {
			return nil
		}
		_, err := w.Write(body)
		return callerError(err)
	}
	if answer.lane != nil && answer.pump == nil {
		if done, err := answer.lane.Splice(w, patience); done {
			return cutError(r, err)
		}
	}
	if !answer.ready() {
		if err := out.Flush(); err != nil {
			return err
		}
	}
	if err := copyBody(&out, r, answer); err != nil {
		return err
	}
	for name, values := range answer.trailer() {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

func copyBody(out *Stream, r *http.Request, answer *Answer) error {
	piece := newPiece()
	defer pieces.Put(piece)
	for {
		n, readErr := answer.Read(piece[:])
		if _, err := out.Write(piece[:n]); err != nil {
			return err
		}
		if readErr == io.EOF {
			if len(answer.trailer()) > 0 {
				return out.Flush() // or net/http would state a length, and drop them
			}
			return nil
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if readErr != nil {
			return cutError(r, readErr)
		}
	}
}

// cutError says who ended a body early. A caller's departure closes the node's
// connection, so the error alone would blame the node.
func cutError(r *http.Request, err error) error {
	if err == nil || r.Context().Err() != nil {
		return callerError(err)
	}
	if _, quotesTheNode := errors.AsType[textproto.ProtocolError](err); quotesTheNode {
		err = http1.ErrMalformed
	}
	return fmt.Errorf("the node's answer was cut: %w", err)
}

// Stream writes a response that may last for ever, to a caller who must take
// each piece within an idle timeout.
type Stream struct {
	w       http.ResponseWriter
	control http.ResponseController
	idle    time.Duration
	// An HTTP/2 deadline resets the stream even when nothing is being written,
	// so there it is set for each piece and lifted at each flush.
	isHTTP2 bool
	armed   bool
}

// NewStream sends nothing yet.
func NewStream(w http.ResponseWriter, r *http.Request, idle time.Duration) Stream {
	return Stream{w: w, control: *http.NewResponseController(w), idle: idle, isHTTP2: r.ProtoMajor == 2}
}

func (s *Stream) extendDeadline() {
	s.armed = true
	_ = s.control.SetWriteDeadline(time.Now().Add(s.idle))
}

// Write may leave bytes in a buffer until Flush or the end of the handler.
func (s *Stream) Write(p []byte) (int, error) {
	s.extendDeadline()
	if len(p) == 0 {
		return 0, nil
	}
	n, err := s.w.Write(p)
	return n, callerError(err)
}

// Flush sends what has been written.
func (s *Stream) Flush() error {
	if !s.armed {
		s.extendDeadline()
	}
	err := s.control.Flush()
	if s.armed = false; s.isHTTP2 {
		_ = s.control.SetWriteDeadline(time.Time{})
	}
	return callerError(err)
}

func callerError(err error) error {
	if err == nil || errors.Is(err, http.ErrBodyNotAllowed) {
		return nil
	}
	return fmt.Errorf("%w: %w", errCallerLeft, err)
}

// CallerLeft reports whether a [Summary]'s error was the caller's doing.
func CallerLeft(err error) bool {
	return errors.Is(err, errCallerLeft) || errors.Is(err, context.Canceled)
}
