package pool

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// crash sends a request that crashes its handler on every node.
func (c *cluster) crash() (attempts int) {
	result, _ := c.Do(c.Context(), &Request{Repeat: Always}, func(*Attempt) Verdict { attempts++; return reset })
	result.Release()
	return attempts
}

func TestRequestsThatCrashTheirHandlerDrawFewChecksAndBudgetedRetries(t *testing.T) {
	for _, perSecond := range []int{200, 2000} {
		checked(t, "abc", inTurn, func(c *cluster) {
			equal(c, "attempts at first", c.crash(), 3)
			var all sync.WaitGroup
			var attempts atomic.Int64
			requests := 10 * perSecond
			for range requests {
				all.Go(func() { attempts.Add(int64(c.crash())) })
				time.Sleep(time.Second / time.Duration(perSecond))
			}
			all.Wait()
			if each := float64(attempts.Load()) / float64(requests); each > 2.3 || c.checks("a") > 40 {
				c.Errorf("at %d a second: %.2f attempts for each request, and %d checks of a node", perSecond, each, c.checks("a"))
			}
			c.pass(3 * maxTolerance)
			equal(c, "attempts after a lull", c.crash(), 3)
		})
	}
}

func TestOneClientsCrashesDoNotHideAWaveOfStops(t *testing.T) {
	const work, outage = 30 * time.Millisecond, 2 * time.Second
	for _, ids := range []string{"abcd", "abcdefghij"} {
		for _, crashEvery := range []int{250, 50, 5} {
			for _, gap := range []time.Duration{50 * time.Microsecond, 8 * time.Millisecond, 50 * time.Millisecond} {
				checked(t, ids, inTurn, func(c *cluster) {
					var all sync.WaitGroup
					stops := map[string]time.Time{}
					for i, id := range strings.Split(ids, "") {
						at := time.Now().Add(3*time.Second + time.Duration(i)*gap)
						stops[id] = at
						all.Go(func() {
							time.Sleep(time.Until(at))
							c.respond(id, reset)
							time.Sleep(outage)
							c.respond(id, answered)
						})
					}
					call := func(a *Attempt) Verdict {
						if left := time.Until(stops[a.Node.ID]); left < work && left > -outage {
							time.Sleep(left)
							return reset
						}
						time.Sleep(work)
						return answered
					}
					var failed atomic.Int64
					for i := range 1800 {
						if i%crashEvery == 0 {
							all.Go(func() { c.crash() })
						}
						all.Go(func() {
							result, err := c.Do(c.Context(), &Request{Repeat: Always}, call)
							result.Release()
							failed.Add(int64(count(err != nil)))
						})
						time.Sleep(2 * time.Millisecond)
					}
					all.Wait()
					// In a wave that outlasts the pause, a node may pass its check and then stop during a last attempt.
					if allowed := 3 * count(time.Duration(len(ids))*gap > c.opts.Retry.Delay); failed.Load() > int64(allowed) {
						c.Errorf("%d failed on %d nodes that stop %s apart, with a crash for each %d requests", failed.Load(), len(ids), gap, crashEvery)
					}
				})
			}
		}
	}
}
