package gateway

import (
	"context"
	"log/slog"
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
