//go:build !linux

package proxy

import "syscall"

// withoutPacing does nothing: the choice of congestion control is Linux's.
func withoutPacing(string, string, syscall.RawConn) error { return nil }
