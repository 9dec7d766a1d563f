//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

func TestChildrenAreMeasuredAndKilledWithTheirParent(t *testing.T) {
	cores := procField("/proc/self/status", "Cpus_allowed_list")
	p, err := spawn(t.TempDir(), cores, "sh", "-c", "(echo spinning; while :; do :; done) & wait")
	if err != nil {
		t.Fatal(err)
	}
	defer p.kill()
	if err := await(t.Context(), "the child's CPU time", func() bool {
		return strings.Contains(p.output(), "spinning") && p.usage().cpu > 50*time.Millisecond
	}); err != nil {
		t.Fatal(err)
	}
	if p.usage().memory == 0 {
		t.Error("no memory was counted")
	}
	p.kill()
	if err := await(t.Context(), "the child's end", func() bool { return p.usage().memory == 0 }); err != nil {
		t.Fatal(err)
	}
}
