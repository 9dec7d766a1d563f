package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/poolgate/gateway/internal/descriptors"
	"example.com/poolgate/gateway/internal/http1"
	"example.com/poolgate/pool"
)

// UpstreamOptions describe how to reach a node.
type UpstreamOptions struct {
	// URL has the scheme http, https, h2c or unix.
	URL string
	// Name, if set, is the node's host name, for a URL that has its address.
	Name string
	// TLS is for https. Nil means the system's roots.
	TLS *tls.Config
	// Lane is false to send everything through net/http.
	Lane bool
	// Budget, unless nil, limits and counts the connections.
	Budget *descriptors.Budget
}

// Upstream is the connections to one node. A pool's node has it as its Target.
type Upstream struct {
	opts             UpstreamOptions
	network, address string
	host, basePath   string
	tls              *tls.Config
	lane             bool
	// private means that it serves one client connection. See [privateUpstreams].
	private, onlyHTTP1 bool
	budget             *descriptors.Budget
	leaveBudget        func()

	laneIdle  idleList[*http1.ClientConn]
	stdIdle   idleList[*stdConn]
	shared    sharedConns
	uploading sharedConns // see [Upstream.connsFor]
	keepAlive keepAlive
	newConns  newConns
	// knownHost is a Host that the node has served, for checks: some servers report any other as an attack.
	knownHost atomic.Pointer[string]
	// probed is set by the first HTTP probe, and keptProbe by the first connect probe that is not hung up on.
	probed, keptProbe atomic.Bool
	// refuses is true if the last dial found no listener. A process that is stopping may go on serving
	// the connections that it has, as Node.js does, and would never end while they were in use.
	refuses atomic.Bool

	http1, http2 *http.Transport
	// speaksHTTP2 is fixed for h2c, and learnt from each handshake for https.
	speaksHTTP2 atomic.Bool
}

// NewUpstream makes no connection yet.
func NewUpstream(opts UpstreamOptions) (*Upstream, error) {
	target, err := url.Parse(opts.URL)
	if err != nil {
		return nil, fmt.Errorf("node URL: %w", errors.Unwrap(err))
	}
	u := &Upstream{
		opts: opts, network: "tcp", host: target.Host, basePath: strings.TrimSuffix(target.EscapedPath(), "/"),
		lane: opts.Lane && http1.HasRawSockets,
	}
	port := "80"
	switch target.Scheme {
	case "http":
	case "h2c":
		u.speaksHTTP2.Store(true)
	case "https":
		port = "443"
		u.tls = cmp.Or(opts.TLS, &tls.Config{}).Clone()
		u.tls.ServerName = cmp.Or(u.tls.ServerName, opts.Name, target.Hostname())
		u.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	case "unix":
		u.network, u.address, u.host, u.basePath = "unix", target.Path, "localhost", ""
	default:
		return nil, fmt.Errorf("node URL: the scheme %q is not http, https, h2c or unix", target.Scheme)
	}
	if u.network == "tcp" {
		u.address = net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port))
	}
	if opts.Name != "" {
		u.host = net.JoinHostPort(opts.Name, cmp.Or(target.Port(), port))
	}
	u.laneIdle.discard = (*http1.ClientConn).Interrupt
	u.stdIdle.discard = (*stdConn).discard
	u.laneIdle.newConns, u.stdIdle.newConns = &u.newConns, &u.newConns
	u.shared.dialing, u.uploading.exclusive = make(chan struct{}, 1), true
	u.http1, u.http2 = newTransport((*http.Protocols).SetHTTP1), newTransport((*http.Protocols).SetUnencryptedHTTP2)
	u.budget, u.leaveBudget = opts.Budget, opts.Budget.OnShortage(descriptors.Nodes, u.closeIdle)
	return u, nil
}

// UpstreamOf returns the Upstream that a node has as its Target, or embedded in it.
func UpstreamOf(n *pool.Node) *Upstream {
	target, _ := n.Target.(interface{ upstream() *Upstream })
	return target.upstream()
}

func (u *Upstream) upstream() *Upstream { return u }

// BasePath is the path in the node's URL, with no slash at its end.
func (u *Upstream) BasePath() string { return u.basePath }

func (u *Upstream) scheme() string {
	if u.tls != nil {
		return "https"
	}
	return "http"
}

// Close closes idle connections, now and as calls in progress end.
func (u *Upstream) Close() {
	u.leaveBudget()
	u.laneIdle.close()
	u.stdIdle.close()
	u.shared.closeIdle()
	u.uploading.closeIdle()
}

func (u *Upstream) closeIdle() {
	u.closeIdleHTTP1()
	u.shared.closeIdle()
	u.uploading.closeIdle()
}

func (u *Upstream) closeIdleHTTP1() {
	u.laneIdle.clear()
	u.stdIdle.clear()
}

// Timeouts limit the steps of a call. None limits the whole.
type Timeouts struct {
	Connect time.Duration
	// Response runs from the end of the request to the head of the response, and
	// also while the node takes no more of the request.
	Response time.Duration
	// Idle limits each wait for a piece of the response's body.
	Idle time.Duration
}

// Call is a request for one node.
type Call struct {
	Method string
	// Target is the path and query, as they go on the wire.
	Target string
	// Host defaults to the node's own.
	Host string
	// Header has no hop-by-hop lines and no Content-Length. See [AppendForwarded].
	Header http1.Fields
	// Body is nil for none. One over [http1.MaxBody] may still be read after the
	// call has ended, so its memory must not be used again.
	Body     []byte
	Timeouts Timeouts
	// Repeatable means that a second sending would do no harm, so the call can
	// take a connection that the node might be about to close.
	Repeatable bool

	upload          *upload // a body that streams
	unsized         bool    // the client stated no length for Body, so HTTP/2 states none
	chunked         bool    // HTTP/1.1 sends Body as a chunk
	upgrade         string
	spelling        *http1.Spelling
	private         *Upstream // if set, it takes the call
	onInformational func(status int, header http1.Fields)

	// racing makes a cancellation take effect at once.
	racing bool
	// reportsEarlyClose asks for [pool.ClosedEarly] in place of a redial.
	reportsEarlyClose bool
	// leased is when the pool chose the node.
	leased time.Time
	// probe lets the call have a descriptor when requests can't.
	probe bool
	// fresh rules out connections that have been used.
	fresh bool
	// ownConn asks for a new connection that is closed afterwards, if the node speaks HTTP/1.
	ownConn bool
	// dialed is a new connection on which the node chose the other version of HTTP.
	dialed net.Conn
}

// errRedial means that nothing was sent, and that another connection will do.
var errRedial = errors.New("the connection can't carry this call")

// maxRedials is how many connections a call may find stale before it insists on a new one.
const maxRedials = 8

// Send makes one attempt, and never repeats a call that was sent. On success
// the caller must close the response, which can then be used for another call.
func (u *Upstream) Send(ctx context.Context, call *Call, response *Response) *Failure {
	u = cmp.Or(call.private, u)
	// A fresh call redials at most once more, to use the connection in call.dialed.
	for redials := 0; ; redials++ {
		call.fresh = call.fresh || redials == maxRedials
		var failure *Failure
		switch {
		case isHTTP2(call.dialed), call.dialed == nil && u.speaksHTTP2.Load() && call.upgrade == "":
			failure = u.sendHTTP2(ctx, call, response)
		case u.lane && len(call.Body) <= http1.MaxBody && (call.upload == nil || call.upgrade == ""):
			failure = u.sendOnLane(ctx, call, response)
		default:
			failure = u.sendStd(ctx, call, response)
		}
		if failure == nil || !errors.Is(failure.Err, errRedial) {
			return failure
		}
	}
}

// idleLimit is the longest that an HTTP/1 connection for a call may have been
// idle. It is negative if the call takes no idle connection.
func (u *Upstream) idleLimit(call *Call) time.Duration {
	if call.fresh || call.ownConn || call.dialed != nil || u.refuses.Load() || u.newConns.needWay() {
		return -1
	}
	return u.keepAlive.limit(call.Repeatable)
}

func (u *Upstream) sendOnLane(ctx context.Context, call *Call, response *Response) *Failure {
	conn, idleFor, reused := u.laneIdle.take(u.idleLimit(call))
	if !reused {
		defer u.watchNewConn()(response)
		socket, failure := u.connect(ctx, call, false)
		if failure != nil {
			return failure
		}
		conn = http1.NewClientConn(socket)
	}
	request := http1.Request{
		Method: call.Method, Target: call.Target, Host: cmp.Or(call.Host, u.host),
		Header: call.Header, Spelling: call.spelling, Body: call.Body, Chunked: call.chunked, Upgrade: call.upgrade,
		ResponseTimeout: call.Timeouts.Response, IdleTimeout: call.Timeouts.Idle,
		Urgent: call.racing, OnInformational: call.onInformational,
	}
	var body responseBody = laneBody{conn}
	var err error
	if call.upload == nil {
		err = conn.RoundTrip(ctx, &request, &response.Response)
	} else {
		body, err = uploadOnLane(ctx, conn, request, call, response)
	}
	if err == nil {
		response.open(u, call, body)
		return nil
	}
	conn.Interrupt()
	conn.Finish()
	if errors.Is(err, http1.ErrStale) {
		return u.foundClosed(call, idleFor)
	}
	return classify(ctx, call, err, true, reused && !conn.Heard())
}

// foundClosed is the result of a call that found an idle connection closed. If that
// was early the node may be gone, which a new connection to a port forwarder would
// not show until the request had been sent.
func (u *Upstream) foundClosed(call *Call, idleFor time.Duration) *Failure {
	if u.keepAlive.sawClosedAfter(idleFor) && call.reportsEarlyClose {
		return &Failure{Class: pool.ClosedEarly, Err: errClosedEarly}
	}
	return &Failure{Err: errRedial}
}

// newsLag is how long a call may take to bring an early close to its pool.
const newsLag = 5 * time.Millisecond

// connect returns a new connection for one version of HTTP. If the node chooses
// the other version, connect leaves the connection in the call and asks for a redial.
func (u *Upstream) connect(ctx context.Context, call *Call, http2 bool) (net.Conn, *Failure) {
	if conn := call.dialed; conn != nil {
		call.dialed = nil
		return conn, nil
	}
	if call.reportsEarlyClose && !call.Repeatable && u.keepAlive.closedEarlySince(call.leased.Add(-newsLag)) {
		// The pool chose this node before it had heard of another call's early close.
		return nil, &Failure{Class: pool.ClosedEarly, Err: errClosedEarly}
	}
	// A dial would double the request's stack, which a stream then keeps for hours.
	var conn net.Conn
	var failure *Failure
	var dialing sync.WaitGroup
	dialing.Go(func() { conn, failure = u.dial(ctx, &net.Dialer{Control: withoutPacing}, call) })
	dialing.Wait()
	if failure == nil && u.tls != nil && isHTTP2(conn) != http2 {
		u.speaksHTTP2.Store(!http2)
		call.dialed = conn
		return nil, &Failure{Err: errRedial}
	}
	return conn, failure
}

func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// dial returns an [http1.Socket], or TLS on one.
func (u *Upstream) dial(ctx context.Context, dialer *net.Dialer, call *Call) (net.Conn, *Failure) {
	if err := u.budget.AdmitNode(call.probe); err != nil {
		return nil, dialFailure(ctx, pool.LocalLimit, err)
	}
	release := func() { u.budget.Release(descriptors.Nodes) }
	bounded, cancel := context.WithTimeout(ctx, call.Timeouts.Connect)
	defer cancel()
	conn, err := dialer.DialContext(bounded, u.network, u.address)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		u.refuses.Store(true)
		u.closeIdleHTTP1()
	}
	if err != nil {
		release()
		return nil, dialFailure(ctx, pool.DialClass(err), err)
	}
	if u.refuses.CompareAndSwap(true, false) {
		u.closeIdleHTTP1() // those are to the process that was stopping
	}
	conn = http1.NewSocket(conn).OnClose(release)
	if u.tls == nil {
		return conn, nil
	}

	config := u.tls.Clone()
	config.NextProtos = []string{"http/1.1"}
	if call.upgrade == "" && !u.onlyHTTP1 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(bounded); err != nil {
		_ = conn.Close()
		// A node that is stopping cuts handshakes. Any other failure, such as a bad
		// certificate, will not go away by waiting.
		class := pool.Malformed
		if isCut(err) || bounded.Err() != nil {
			class = pool.ConnectFailed
		}
		return nil, dialFailure(ctx, class, fmt.Errorf("TLS handshake: %w", err))
	}
	return secure, nil
}

func dialFailure(ctx context.Context, class pool.Class, err error) *Failure {
	if isAbandoned(ctx) {
		return &Failure{Class: pool.Abandoned, Err: pool.ErrAbandoned}
	}
	if ctx.Err() != nil {
		return &Failure{Class: pool.Canceled, Err: fmt.Errorf("%w while connecting: %w", context.Cause(ctx), err)}
	}
	return &Failure{Class: class, Err: err}
}
