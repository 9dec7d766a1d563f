package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/poolgate/gateway/llm/translate"
	"example.com/poolgate/gateway/llm/wire"
	"example.com/poolgate/gateway/proxy"
	"example.com/poolgate/pool"
)

const (
	// maxAnswer has room for the largest batch of embeddings.
	maxAnswer    = 256 << 20
	maxErrorBody = 1 << 20
	// errorBodyWait keeps a provider that has refused from delaying the next.
	errorBodyWait = time.Second
)

var (
	errFirstToken = errors.New("no output within the first_token timeout")
	errResponse   = errors.New("no answer within the response timeout")
	errChain      = errors.New("no answer within the chain timeout")
	errIdle       = errors.New("nothing came within the idle timeout")
	errCallerLeft = fmt.Errorf("the caller left: %w", context.Canceled)
	errCut        = errors.New("the answer was cut")
	errTooLarge   = errors.New("the answer is too large")
)

// call is one attempt on one provider, and the answer if it gets one.
type call struct {
	x        *exchange
	provider *provider
	ctx      context.Context
	cancel   context.CancelCauseFunc

	answer   proxy.Answer
	progress wire.Progress
	// A usable answer has a body or a stream, unless it is relayed unread.
	body   []byte
	stream *stream
}

func (x *exchange) newCall(p *provider) *call {
	c := &call{x: x, provider: p}
	c.ctx, c.cancel = context.WithCancelCause(x.r.Context())
	if e := x.endpoint; e != nil {
		if c.progress.Form = e.form; e.translates() {
			if c.progress.Form = wire.Chat; p.dialect == wire.Anthropic {
				c.progress.Form = wire.Messages
			}
		}
	}
	return c
}

func (c *call) close() {
	c.answer.Close()
	c.cancel(nil)
}

// begin takes the call to its commit point.
func (c *call) begin(a *pool.Attempt, body []byte) *fault {
	x, p, upstream := c.x, c.provider, proxy.UpstreamOf(a.Node)
	streams := x.request.stream && c.progress.Form != wire.Plain
	if len(body) == 0 {
		body = nil
	}
	outgoing := &proxy.Call{
		Method: x.r.Method, Target: x.targetFor(p, upstream), Header: x.headerFor(p), Body: body, Abandon: a.Abandoned,
		Timeouts: proxy.Timeouts{Connect: x.route.Timeouts.Connect, Response: x.route.Timeouts.Chain, Idle: x.route.Timeouts.Idle},
	}
	stopClocks := c.startClocks(streams)
	f := c.receive(upstream, outgoing, streams)
	if stopClocks(); f == nil && c.ctx.Err() != nil {
		f = c.broken(c.ctx.Err()) // time ran out just as the answer began
	}
	if f == nil && c.stream != nil {
		p.tally.began(time.Since(a.Start))
	}
	if f != nil && f.reported != nil {
		f.header = slices.Clone(c.answer.Header)
		f.retryAfter = retryAfter(f.header)
		x.facts.SetAnswer(f.header, f.raw)
	} else {
		x.facts.SetAnswer(slices.Clone(c.answer.Header), nil)
	}
	return f
}

// startClocks cancels the call when its time is up.
func (c *call) startClocks(streams bool) (stop func()) {
	x, p := c.x, c.provider
	patience, cause := cmp.Or(p.Response, x.route.Timeouts.Response), errResponse
	if streams {
		patience, cause = cmp.Or(p.FirstToken, x.route.Timeouts.FirstToken), errFirstToken
	}
	// Until stop returns, the request's goroutine leaves the plans to the timer's.
	var mu sync.Mutex
	stopped := false
	after := func(d time.Duration, f func()) *time.Timer {
		return time.AfterFunc(d, func() {
			mu.Lock()
			defer mu.Unlock()
			if !stopped {
				f()
			}
		})
	}
	chain := after(time.Until(x.deadline), func() { c.cancel(errChain) })
	node := after(patience, func() {
		if x.hasFallback(p) {
			c.cancel(cause)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		chain.Stop()
		node.Stop()
	}
}

func (c *call) receive(upstream *proxy.Upstream, outgoing *proxy.Call, streams bool) *fault {
	if failure := upstream.Send(c.ctx, outgoing, &c.answer); failure != nil {
		return c.unanswered(failure)
	}
	switch status := c.answer.Status; {
	case c.x.endpoint == nil && status < http.StatusBadRequest:
		return nil
	case status >= http.StatusMultipleChoices:
		return c.readError()
	case streams && !strings.HasPrefix(c.answer.Header.Get("Content-Type"), "application/json"):
		c.stream = newStream(c)
		return c.stream.gate()
	}
	if f := c.readWhole(); f != nil || !streams {
		return f
	}
	return c.broken(wire.ErrMalformed)
}

func (c *call) read(limit int) (raw, plain []byte, err error) {
	var buffer bytes.Buffer
	buffer.Grow(int(min(max(c.answer.ContentLength, 0), maxErrorBody)) + bytes.MinRead)
	_, err = buffer.ReadFrom(io.LimitReader(&c.answer, int64(limit)))
	plain = proxy.Decompress(buffer.Bytes(), c.answer.Header.Get("Content-Encoding"), limit)
	if max(buffer.Len(), len(plain)) == limit {
		err = errTooLarge
	}
	return buffer.Bytes(), plain, err
}

func (c *call) readError() *fault {
	defer time.AfterFunc(errorBodyWait, func() { c.cancel(nil) }).Stop()
	raw, plain, err := c.read(maxErrorBody)
	e := wire.ParseError(plain)
	if err != nil {
		e.Body = nil // part of it may tell the class, but can't be passed on
	}
	f := reportedFault(c.provider, c.answer.Status, e)
	if f.raw = raw; f.status == http.StatusNotFound && c.x.pinned {
		f.category = Invalid // it is about something stored, not about the model
	}
	return f
}

func (c *call) readWhole() *fault {
	raw, body, err := c.read(maxAnswer)
	if err != nil {
		return c.broken(err)
	}
	reported, err := c.progress.Whole(body)
	if reported != nil {
		f := reportedFault(c.provider, c.answer.Status, reported)
		f.raw = raw
		return f
	}
	if err == nil && c.provider.dialect != c.x.dialect {
		body, err = translate.Answer(body, c.x.dialect)
	}
	if err != nil {
		return c.broken(err)
	}
	c.body = body
	return nil
}

// outOfTime returns the timeout that has canceled the call, if one has.
func (c *call) outOfTime() error {
	if c.x.r.Context().Err() != nil {
		return nil
	}
	return context.Cause(c.ctx)
}

func (c *call) unanswered(failure *proxy.Failure) *fault {
	f := &fault{category: Server, provider: c.provider, cause: failure, class: failure.Class}
	switch cause := c.outOfTime(); {
	case cause != nil:
		f.category, f.cause, f.class = Timeout, cause, pool.TimedOut
	case failure.Class == pool.TimedOut, failure.Class == pool.ConnectFailed && isTimeout(failure):
		f.category = Timeout
	}
	return f
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// broken explains an answer that began and can't be used. A reader's error is
// left out, since it may quote the provider's bytes.
func (c *call) broken(err error) *fault {
	f := &fault{category: Server, provider: c.provider, cause: errCut, class: pool.Reset}
	switch cause := c.outOfTime(); {
	case c.x.r.Context().Err() != nil:
		f.cause, f.class = &proxy.Failure{Class: pool.Canceled, Sent: true, Err: errCallerLeft}, pool.Canceled
	case cause != nil:
		f.category, f.cause, f.class = Timeout, cause, pool.TimedOut
	case isTimeout(err):
		f.category, f.cause, f.class = Timeout, errIdle, pool.TimedOut
	case errors.Is(err, wire.ErrMalformed), errors.Is(err, wire.ErrEmpty), errors.Is(err, errTooLarge):
		f.cause, f.class = err, pool.Malformed
	}
	return f
}

// deliver passes the answer on.
func (c *call) deliver() {
	x := c.x
	switch {
	case c.stream != nil:
		c.stream.relay()
	case c.body != nil:
		x.writeJSON(c.answer.Status, c.answer.Header, c.body)
	default:
		c.answer.Header, x.summary.Status = withoutSiteHeaders(c.answer.Header), c.answer.Status
		proxy.WriteHead(x.w, x.r, &c.answer, x.route.EditResponse)
		x.summary.Err = proxy.RelayBody(x.w, x.r, &c.answer, x.route.Body.Timeout)
		x.abort = x.summary.Err != nil
	}
	c.provider.tally.answered(c.progress.Usage, x.summary.Err == nil)
}
