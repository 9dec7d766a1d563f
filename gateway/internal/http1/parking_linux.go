package http1

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Parking waits for silent sockets, so that they need no goroutine each: a stack costs
// more than all else in a tunnel. It also waits for the clients of slow requests to hang up.
// It has one goroutine and one descriptor while any socket is parked. The zero value is ready.
type Parking struct {
	mu     sync.Mutex
	epoll  *os.File // nil while nothing is parked
	fd     int      // of epoll
	parked map[int32]func()
}

// park calls resume on a new goroutine once the socket can be read or has been closed. If
// it can't wait for the socket, it returns false.
func (p *Parking) park(s *Socket, resume func()) bool { return p.add(s, unix.EPOLLIN, resume) }

// onHangUp is park that waits for the peer to stop sending. The socket stays in use meanwhile.
func (p *Parking) onHangUp(s *Socket, f func()) bool { return p.add(s, unix.EPOLLRDHUP, f) }

func (p *Parking) add(s *Socket, events uint32, resume func()) (parked bool) {
	if s.raw == nil {
		return false
	}
	s.parking.Store(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.closed.Load() || p.epoll == nil && !p.open() {
		return false
	}
	_ = s.raw.Control(func(fd uintptr) {
		event := unix.EpollEvent{Events: events, Fd: int32(fd)}
		if parked = unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, int(fd), &event) == nil; parked {
			p.parked[event.Fd] = resume
		}
	})
	p.closeIfEmpty()
	return parked
}

// unpark resumes a socket now, if it is parked.
func (p *Parking) unpark(s *Socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = s.raw.Control(func(fd uintptr) { p.resume(int32(fd)) })
}

// The methods below need the lock, except watch.

func (p *Parking) open() bool {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return false
	}
	_ = unix.SetNonblock(fd, true) // which makes Go's own poller wait for it
	p.epoll, p.fd, p.parked = os.NewFile(uintptr(fd), "epoll"), fd, map[int32]func(){}
	if p.epoll.SetReadDeadline(time.Time{}) != nil { // that poller has refused it
		p.closeIfEmpty()
		return false
	}
	go p.watch(p.epoll)
	return true
}

func (p *Parking) resume(fd int32) {
	if resume := p.parked[fd]; resume != nil {
		delete(p.parked, fd)
		_ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, int(fd), nil)
		p.closeIfEmpty()
		go resume()
	}
}

func (p *Parking) closeIfEmpty() {
	if len(p.parked) == 0 {
		_ = p.epoll.Close()
		p.epoll, p.parked = nil, nil
	}
}

// watch runs until epoll is closed. An event for a descriptor that has since become another
// socket's costs that socket one needless read.
func (p *Parking) watch(epoll *os.File) {
	raw, _ := epoll.SyscallConn()
	var events [128]unix.EpollEvent
	var n int
	poll := func(fd uintptr) bool {
		var err error
		n, err = unix.EpollWait(int(fd), events[:], 0)
		return n > 0 || err == unix.EINTR
	}
	for raw.Read(poll) == nil {
		p.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			p.resume(event.Fd)
		}
		p.mu.Unlock()
	}
}
