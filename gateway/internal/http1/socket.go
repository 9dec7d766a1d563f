package http1

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

// ErrStale means that an idle connection had been closed or held stray bytes,
// and that nothing was sent on it.
var ErrStale = errors.New("idle connection was closed by the peer")

// errWouldBlock is a timeout, which is the one error that leaves TLS usable.
var errWouldBlock error = os.ErrDeadlineExceeded

// Socket is a TCP or Unix connection that makes its own system calls, so that
// it can wait with no buffer, and test an idle connection for free.
type Socket struct {
	net.Conn
	raw    syscall.RawConn // nil where there is none
	remote net.Addr        // the client that a PROXY protocol header named, or nil

	// The arguments and results of the two callbacks, which are bound once
	// because a closure for each call would be allocated.
	onReadable, onWritable func(fd uintptr) bool
	reading, writing       sync.Mutex
	in, out                transfer
	into                   *input // read into its buffer, taken once there is data
	noWait                 bool
	// unsent is written by the next read, once that has found the socket quiet.
	// A read straight after a write would find nothing and so be wasted.
	unsent []byte
	// prompt, unless nil, is called by the next read in place of its first try. It
	// sends what the peer is waiting for, so that try would have found nothing.
	prompt func() (wait bool)
	// gathered, unless nil, takes writes in place of the socket. See [writeGathered].
	gathered *[]byte

	onClose func()
	state   atomic.Pointer[io.Closer] // see [Peer.Attach]
	closed  atomic.Bool
	parking atomic.Pointer[Parking] // where it may be parked
}

type transfer struct {
	buf []byte
	n   int
	err error
}

// NewSocket wraps a connection that is not in use, unless it is a Socket already.
func NewSocket(conn net.Conn) *Socket {
	if s, ok := conn.(*Socket); ok {
		return s
	}
	s := &Socket{Conn: conn}
	if c, ok := conn.(syscall.Conn); ok && HasRawSockets {
		s.raw, _ = c.SyscallConn()
		s.onReadable, s.onWritable = s.tryRead, s.tryWrite
	}
	return s
}

// OnClose sets a function that the first Close calls, before the socket is used.
func (s *Socket) OnClose(f func()) *Socket {
	s.onClose = f
	return s
}

// Close may be called more than once, from any goroutine.
func (s *Socket) Close() error {
	if !s.closed.Swap(true) && s.onClose != nil {
		defer s.onClose()
	}
	if state := s.state.Load(); state != nil {
		_ = (*state).Close()
	}
	s.unpark()
	return s.Conn.Close()
}

func (s *Socket) unpark() {
	if p := s.parking.Load(); p != nil {
		p.unpark(s)
	}
}

// RemoteAddr is the client's, if a proxy has said who that is.
func (s *Socket) RemoteAddr() net.Addr {
	if s.remote != nil {
		return s.remote
	}
	return s.Conn.RemoteAddr()
}

func (s *Socket) Read(p []byte) (int, error) {
	if s.raw == nil || len(p) == 0 {
		return s.Conn.Read(p)
	}
	return s.read(p, nil)
}

func (s *Socket) read(p []byte, into *input) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.in, s.into = transfer{buf: p}, into
	err := s.raw.Read(s.onReadable)
	s.in.buf = nil
	if err != nil {
		return 0, err
	}
	return s.in.n, s.in.err
}

func (s *Socket) tryRead(fd uintptr) bool {
	if prompt := s.prompt; prompt != nil {
		s.prompt = nil
		return !prompt()
	}
	buf := s.in.buf
	if s.into != nil {
		buf = s.into.room()
	}
	n, err := receive(fd, buf)
	quiet := err == syscall.EAGAIN //nolint:errorlint // a bare errno
	switch {
	case s.unsent != nil && !quiet:
		s.in.err = ErrStale
	case quiet:
		if s.into != nil {
			s.into.releaseIfEmpty()
		}
		return s.beforeWaiting(fd)
	case err != nil:
		s.in.err = os.NewSyscallError("read", err)
	case n == 0:
		s.in.err = io.EOF
	default:
		s.in.n = n
	}
	return true
}

// beforeWaiting reports whether the read should return instead of waiting.
func (s *Socket) beforeWaiting(fd uintptr) bool {
	if s.noWait {
		s.in.err = errWouldBlock
		return true
	}
	if s.unsent == nil {
		return false
	}
	n, _ := send(fd, s.unsent)
	if s.unsent = s.unsent[max(n, 0):]; len(s.unsent) > 0 {
		return true // Write deals with the rest, or reports the error
	}
	s.unsent = nil
	return false
}

func (s *Socket) Write(p []byte) (int, error) {
	if s.raw == nil {
		return s.Conn.Write(p)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.gathered != nil {
		*s.gathered = append(*s.gathered, p...)
		return len(p), nil
	}
	return s.write(p)
}

// write needs the writing lock.
func (s *Socket) write(p []byte) (int, error) {
	s.out = transfer{buf: p}
	err := s.raw.Write(s.onWritable)
	s.out.buf = nil
	if err == nil {
		err = s.out.err
	}
	return s.out.n, err
}

func (s *Socket) tryWrite(fd uintptr) bool {
	for s.out.n < len(s.out.buf) {
		n, err := send(fd, s.out.buf[s.out.n:])
		if err == syscall.EAGAIN { //nolint:errorlint // a bare errno
			return false
		}
		if err != nil {
			s.out.err = os.NewSyscallError("write", err)
			break
		}
		s.out.n += n
	}
	return true
}

// CloseWrite ends the sending direction alone.
func (s *Socket) CloseWrite() error { return CloseWrite(s.Conn) }

// Quiet reports whether the peer has neither sent anything unread nor closed.
// It may be called during a Read.
func (s *Socket) Quiet() bool {
	quiet := true
	if s.raw != nil && s.raw.Control(func(fd uintptr) { quiet = wouldBlock(fd) }) != nil {
		return false
	}
	return quiet
}

// CloseWrite half-closes a connection, or closes one that has no halves.
func CloseWrite(c io.Closer) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}
