package pool

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// crash sends a request that crashes its handler on every node, after some work.
func (c *cluster) crash(work time.Duration) (attempts int) {
	result, _ := c.Do(c.Context(), &Request{Repeat: Always}, func(*Attempt) Verdict {
		time.Sleep(work)
		attempts++
		return reset
	})
	result.Release()
	return attempts
}

func TestRequestsThatCrashTheirHandlerDrawFewChecks(t *testing.T) {
	const seconds = 10
	for _, perSecond := range []int{200, 2000} {
		checked(t, "abc", inTurn, func(c *cluster) {
			var all sync.WaitGroup
			for range seconds * perSecond {
				all.Go(func() { equal(c, "attempts", c.crash(0), 3) })
				time.Sleep(time.Second / time.Duration(perSecond))
			}
			if all.Wait(); c.checks("a") > 15*seconds {
				c.Errorf("%d checks of a node, at %d requests a second", c.checks("a"), perSecond)
			}
		})
	}
}

func TestTheLastRetryOfRequestsThatWasteWorkHasABudgetOfItsOwn(t *testing.T) {
	const requests, work = 2000, 4 * tick
	checked(t, "abc", inTurn, func(c *cluster) {
		var all sync.WaitGroup
		var attempts atomic.Int64
		for i := range requests {
			all.Go(func() { attempts.Add(int64(c.crash(work))) })
			result, _ := c.Do(c.Context(), &Request{Repeat: Always}, func(a *Attempt) Verdict {
				return []Verdict{answered, overload}[count(a.Number == 1 && i%200 == 199)]
			})
			result.Release()
			equal(c, "another's status", result.Verdict.Status, 200)
			time.Sleep(5 * time.Millisecond)
		}
		if all.Wait(); attempts.Load() > requests*25/10 {
			c.Errorf("%d attempts for %d requests", attempts.Load(), requests)
		}
		c.pass(budgetSeconds * time.Second)
		equal(c, "attempts after a lull", c.crash(work), 3)
	})
}

func TestAnEarlyCloseDrawsACheckWhileHangUpsDrawNone(t *testing.T) {
	checked(t, "a", nil, func(c *cluster) {
		for range 200 {
			c.crash(0)
		}
		c.pass(tick)
		before := c.checks("a")
		result, _ := c.Do(c.Context(), &Request{}, func(a *Attempt) Verdict {
			return []Verdict{{Err: errTest, Class: ClosedEarly, Next: AnotherNode}, answered}[a.Number-1]
		})
		result.Release()
		equal(c, "checks", c.checks("a")-before, 1)
	})
}

// wave has nodes stop one after another, each for two seconds.
type wave struct {
	ids string
	gap time.Duration
	// Ordinary requests come at one interval, and those that crash their handler at another.
	every, crashEvery time.Duration
	// lag is how long a hang-up takes, as behind a forwarder that tries to connect for a while.
	lag time.Duration
}

// failures counts the ordinary requests that fail.
func (w wave) failures(c *cluster) int {
	const work, outage, length = 30 * time.Millisecond, 2 * time.Second, 3600 * time.Millisecond
	var all sync.WaitGroup
	stops := map[string]time.Time{}
	for i, id := range strings.Split(w.ids, "") {
		at := time.Now().Add(3*time.Second + time.Duration(i)*w.gap)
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
			time.Sleep(max(left, w.lag))
			return reset
		}
		time.Sleep(work)
		return answered
	}
	repeat := func(interval time.Duration, send func()) {
		for range length / interval {
			all.Go(send)
			time.Sleep(interval)
		}
	}
	var failed atomic.Int64
	all.Go(func() { repeat(w.crashEvery, func() { c.crash(w.lag) }) })
	repeat(w.every, func() {
		result, err := c.Do(c.Context(), &Request{Repeat: Always}, call)
		result.Release()
		failed.Add(int64(count(err != nil)))
	})
	all.Wait()
	return int(failed.Load())
}

func TestOneClientsCrashesDoNotHideAWaveOfStops(t *testing.T) {
	const ms = time.Millisecond
	for _, ids := range []string{"abcd", "abcdefghij"} {
		for _, gap := range []time.Duration{ms / 20, 8 * ms, 50 * ms} {
			for _, every := range []time.Duration{2 * ms, 25 * ms, 300 * ms} {
				for _, crashEvery := range []time.Duration{2 * ms, 20 * ms, 250 * ms} {
					checked(t, ids, inTurn, func(c *cluster) {
						// In a wave that outlasts the pause, a node may pass its check and then stop during a last attempt.
						// That costs up to four requests, by the luck of scheduling. A hidden wave costs dozens.
						w, allowed := wave{ids, gap, every, crashEvery, 0}, 8*count(time.Duration(len(ids))*gap > c.opts.Retry.Delay)
						if failed := w.failures(c); failed > allowed {
							c.Errorf("%d failed on %d nodes that stop %s apart, with a request each %s and a crash each %s", failed, len(ids), gap, every, crashEvery)
						}
					})
				}
			}
		}
	}
}

func TestOneClientsCrashesCostNoRequestBehindASlowForwarder(t *testing.T) {
	const ms = time.Millisecond
	for _, lag := range []time.Duration{50 * ms, 200 * ms} {
		for _, every := range []time.Duration{2 * ms, 10 * ms} {
			checked(t, "abc", inTurn, func(c *cluster) {
				equal(c, "failures", wave{"abc", 30 * ms, every, 10 * ms, lag}.failures(c), 0)
			})
		}
	}
}
