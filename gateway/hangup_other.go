//go:build !linux

package gateway

import "net"

func hasHungUp(net.Conn) bool { return false }
