package stage

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestTasksWakeInOrderOfTimeAndThenOfSleeping(t *testing.T) {
	var clock Clock
	var woke []string
	sleeper := func(name string, d time.Duration) func() {
		return func() {
			clock.Wait(d)
			woke = append(woke, fmt.Sprint(name, " ", clock.Elapsed()))
		}
	}
	clock.Go(sleeper("late", time.Hour))
	clock.Go(func() {
		clock.Wait(time.Second)
		clock.Go(sleeper("child", time.Second))
		sleeper("parent", time.Second)()
	})
	clock.Run()
	if want := []string{"child 2s", "parent 2s", "late 1h0m0s"}; !slices.Equal(woke, want) {
		t.Errorf("got %q, want %q", woke, want)
	}
}
