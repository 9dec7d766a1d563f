package main

import (
	"strings"
	"testing"
)

func TestAFileWithNoFlagGetsTheFlagsName(t *testing.T) {
	for _, command := range []string{"check", "run"} {
		root := newRootCommand()
		root.SetArgs([]string{command, "prod.yaml"})
		if err := root.Execute(); err == nil || !strings.Contains(err.Error(), "with -c") {
			t.Errorf("%s: got %v", command, err)
		}
	}
}
