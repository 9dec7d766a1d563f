package http1

import "runtime"

// GrowStack gives a new goroutine the 16 KiB that forwarding a request takes. Left to itself the
// stack doubles twice deep inside the handler, where the runtime has many frames to adjust.
func GrowStack() { withLargeFrame(false) }

//go:noinline
func withLargeFrame(use bool) {
	if use {
		var room [8 << 10]byte
		runtime.KeepAlive(&room)
	}
}
