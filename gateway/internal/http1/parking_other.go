//go:build !linux

package http1

// Parking does nothing here, so each wait for a socket keeps its goroutine.
type Parking struct{}

func (*Parking) park(*Socket, func()) bool { return false }

func (*Parking) onHangUp(*Socket, func()) bool { return false }

func (*Parking) unpark(*Socket) {}
