package gateway

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/poolgate/pool"
)

func TestEventsThatComeWithRequestsAreCountedAndNoneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output logBuffer
		events := newEventLog(slog.New(slog.NewTextHandler(&output, nil)))
		ctx, stop := context.WithCancel(t.Context())
		go events.run(ctx)
		write := func(n int, kind pool.EventType) {
			for range n {
				events.write(pool.Event{Type: kind, Pool: "p"})
			}
		}
		want := func(lines int, last string) {
			t.Helper()
			synctest.Wait()
			if text := output.String(); strings.Count(text, "\n") != lines || !strings.HasSuffix(text, last+"\n") {
				t.Fatalf("want %d lines that end in %q, got:\n%s", lines, last, text)
			}
		}

		write(2, pool.HealthChanged)
		write(1000, pool.FailoverTriggered)
		want(3, "msg=failover_triggered pool=p")
		time.Sleep(summaryInterval)
		want(4, "times=999")

		time.Sleep(summaryInterval) // of quiet, after which the next is news again
		synctest.Wait()
		write(3, pool.FailoverTriggered)
		want(5, "msg=failover_triggered pool=p")
		stop()
		want(6, "times=2")
	})
}

func TestALargePoolsChangesAreSummedUpAndASmallPoolsAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output logBuffer
		events := newEventLog(slog.New(slog.NewTextHandler(&output, nil)))
		go events.run(t.Context())
		change := func(name string, nodes int, kind pool.EventType, to string) {
			time.Sleep(time.Millisecond)
			for i := range nodes {
				events.write(pool.Event{Type: kind, Time: time.Now(), Pool: name, Node: strconv.Itoa(i), To: to})
			}
		}
		want := func(text string, times int) {
			t.Helper()
			if got := strings.Count(output.String(), text); got != times {
				t.Errorf("%q is there %d times, want %d", text, got, times)
			}
		}

		change("large", 1000, pool.HealthChanged, "UNHEALTHY")
		change("large", 500, pool.HealthChanged, "HEALTHY")
		change("large", 50, pool.DrainChanged, "DRAINING")
		for range 30 {
			change("small", namedNodes, pool.CircuitChanged, "OPEN")
		}
		time.Sleep(summaryInterval)
		want("pool=small", 30*namedNodes)
		want("drain_changed", 50)
		want("health_changed", 2*namedNodes+2)
		want("WARN msg=health_changed pool=large node=999 to=UNHEALTHY times=990\n", 1)
		if !strings.HasSuffix(output.String(), "node=499 to=HEALTHY times=490\n") {
			t.Error("the recovery is not the last line")
		}

		events.write(pool.Event{Type: pool.HealthChanged, Pool: "large", Node: "777", To: "UNHEALTHY"})
		want("node=777 to=UNHEALTHY\n", 1)
	})
}
