package main

import (
	"os"
	"runtime"
)

// heapFloor spaces garbage collections. The gateway's live heap is a few MiB, so
// by Go's own rule it would collect after every few dozen large requests.
const heapFloor = 12 << 20

// raiseHeapFloor makes the collector count memory that is never touched, and so
// takes none, until release. It leaves an operator's own tuning alone.
func raiseHeapFloor() (release func()) {
	var ballast []byte
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		ballast = make([]byte, heapFloor)
	}
	return func() { runtime.KeepAlive(ballast) }
}
