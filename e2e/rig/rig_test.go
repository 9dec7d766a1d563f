package rig

import (
	"net"
	"os/exec"
	"sync"
	"testing"
)

func TestAFreeAddressIsFreeWhileOtherTestsStartPrograms(t *testing.T) {
	var starters sync.WaitGroup
	t.Cleanup(starters.Wait)
	for range 4 {
		starters.Go(func() {
			for t.Context().Err() == nil {
				_ = exec.Command("go", "version").Run()
			}
		})
	}
	for range 200 {
		socket, err := net.Listen("tcp", FreeAddress(t))
		Must(t, err)
		Must(t, socket.Close())
	}
}
