package http1

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"
)

func (s *Server) newGeneralServer() *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:                      http.HandlerFunc(s.serveGeneral),
		Protocols:                    &protocols,
		HTTP2:                        &http.HTTP2Config{WriteByteTimeout: s.opts.BodyTimeout},
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            s.opts.HeaderTimeout,
		IdleTimeout:                  s.opts.IdleTimeout,
		MaxHeaderBytes:               s.opts.MaxHeaderBytes,
		// What it logs is what clients do wrong, which anyone can flood.
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if c, ok := conn.(*resumedConn); ok && c.tls != nil {
				return context.WithValue(ctx, tlsStateKey{}, c.tls)
			}
			return ctx
		},
	}
}

type tlsStateKey struct{}

func (s *Server) serveGeneral(w http.ResponseWriter, r *http.Request) {
	s.handling.Add(1)
	defer s.handling.Add(-1)
	defer func() {
		if cause := recover(); cause != nil {
			s.logPanic(cause)
			panic(http.ErrAbortHandler)
		}
	}()
	if r.ProtoMajor == 1 {
		r.TLS, _ = r.Context().Value(tlsStateKey{}).(*tls.ConnectionState)
		// net/http would wait for ever to discard a body, or to write an answer.
		limit, control := time.Now().Add(s.opts.BodyTimeout), http.NewResponseController(w)
		_ = control.SetWriteDeadline(limit)
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(limit)
		}
	}
	s.handler.ServeHTTP(w, r)
}

// handOff gives net/http a connection for good. It returns at once.
func (s *Server) handOff(conn net.Conn) {
	_ = conn.SetDeadline(time.Time{})
	l := &oneConnListener{conn: conn, addr: conn.LocalAddr()}
	_ = s.general.Serve(l) // ends at the second Accept
	if l.conn != nil {
		_ = conn.Close()
	}
}

type oneConnListener struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConnListener) Close() error   { return nil }
func (l *oneConnListener) Addr() net.Addr { return l.addr }

// resumedConn gives back the bytes that the lane had read ahead.
type resumedConn struct {
	net.Conn
	unread []byte
	tls    *tls.ConnectionState
}

func (c *resumedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread = nil
	}
	return n, nil
}

func (c *resumedConn) CloseWrite() error { return CloseWrite(c.Conn) }
