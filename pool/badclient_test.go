package pool

import (
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// badClient is ordinary traffic, and after a second, one client whose requests fail on every node.
type badClient struct {
	every, badEvery, length time.Duration
	call, badCall           func(*Attempt) Verdict
}

// run returns how many ordinary requests failed, and the longest that one was held.
func (b badClient) run(c *cluster) (failed int, longest time.Duration) {
	var all sync.WaitGroup
	repeat := func(mean time.Duration, send func()) {
		r := rand.New(rand.NewPCG(1, uint64(mean)))
		for end := time.Now().Add(b.length); time.Now().Before(end); {
			all.Go(send)
			time.Sleep(time.Duration(r.ExpFloat64() * float64(mean)))
		}
	}
	send := func(call func(*Attempt) Verdict) Result {
		result, _ := c.Do(c.Context(), &Request{Repeat: Always}, call)
		result.Release()
		return result
	}
	all.Go(func() {
		time.Sleep(time.Second)
		repeat(b.badEvery, func() { send(b.badCall) })
	})
	repeat(b.every, func() {
		result := send(b.call)
		c.mu.Lock()
		defer c.mu.Unlock()
		failed, longest = failed+count(result.Verdict.Status != 200), max(longest, result.Held)
	})
	all.Wait()
	return failed, longest
}

func after(work time.Duration, v Verdict) func(*Attempt) Verdict {
	return func(*Attempt) Verdict {
		time.Sleep(work)
		return v
	}
}

func TestABadClientsRetriesDoNotKeepTheOthersWaiting(t *testing.T) {
	const ms = time.Millisecond
	for _, own := range []Verdict{broken, overload, reset} {
		for _, ids := range []string{"abc", "abcdefgh"} {
			for _, work := range []time.Duration{5 * ms, 100 * ms} {
				for _, badWork := range []time.Duration{ms, 50 * ms, 300 * ms} {
					checked(t, ids, inTurn, func(c *cluster) {
						// A wait needs the onset to open a breaker, or to outrun all that the nodes have served before.
						_, longest := badClient{25 * ms, 4 * ms, 5 * time.Second, after(work, answered), after(badWork, own)}.run(c)
						if changes := len(c.eventsOf(CircuitChanged)); longest > badWork+2*tick || changes > 6*len(ids) {
							c.Errorf("a wait of %s and %d changes of %d breakers, with %s of work and %q after %s", longest, changes, len(ids), work, own.Cause(), badWork)
						}
					})
				}
			}
		}
	}
}

func TestABadClientDoesNotHideBrokenNodes(t *testing.T) {
	const ms = time.Millisecond
	for ids, brokenIDs := range map[string]string{"ab": "a", "abcd": "a", "abcde": "ab", "abcdefgh": "abc"} {
		for _, own := range []Verdict{broken, reset} {
			for _, badEvery := range []time.Duration{20 * ms, 33 * ms} {
				checked(t, ids, inTurn, func(c *cluster) {
					breaksAt := time.Now().Add(3 * time.Second)
					failed, _ := badClient{16 * ms, badEvery, 20 * time.Second, func(a *Attempt) Verdict {
						if time.Now().After(breaksAt) && strings.Contains(brokenIDs, a.Node.ID) {
							return after(ms, broken)(a)
						}
						return after(10*ms, answered)(a)
					}, after(ms, own)}.run(c)
					if failed > 40*len(brokenIDs) {
						c.Errorf("%d failed with %d of %d nodes broken, and %q each %s", failed, len(brokenIDs), len(ids), own.Cause(), badEvery)
					}
				})
			}
		}
	}
}

func TestARetryDoesNotStarveBehindABadClientsRetries(t *testing.T) {
	const ms = time.Millisecond
	checked(t, "abc", inTurn, func(c *cluster) {
		workers := map[string]chan struct{}{}
		for _, n := range c.Snapshot().Nodes {
			workers[n.ID] = make(chan struct{}, 4)
		}
		work := func(a *Attempt, v Verdict) Verdict {
			workers[a.Node.ID] <- struct{}{}
			defer func() { <-workers[a.Node.ID] }()
			return after(50*ms, v)(a)
		}
		var calls atomic.Int64
		flaky := func(a *Attempt) Verdict {
			if a.Node.ID == "a" && calls.Add(1)%3 == 0 {
				return overload
			}
			return work(a, answered)
		}
		crash := func(a *Attempt) Verdict { return work(a, reset) }
		if _, longest := (badClient{10 * ms, 16 * ms, 30 * time.Second, flaky, crash}).run(c); longest > 4*maxLastWait {
			c.Errorf("a wait of %s", longest)
		}
	})
}

func TestAFaultThatAllNodesSharedDoesNotLengthenTheNextOpening(t *testing.T) {
	for _, lag := range []int{0, 45, 150} {
		checked(t, "abc", inTurn, func(c *cluster) {
			send := func(n int) {
				for range n {
					c.get()
					time.Sleep(10 * time.Millisecond)
				}
			}
			send(300)
			for _, id := range "abc" {
				c.respond(string(id), broken)
			}
			send(300)
			if changes := len(c.eventsOf(CircuitChanged)); changes > 6 {
				c.Errorf("%d changes of three breakers", changes)
			}
			c.restore("a")
			c.restore("b")
			send(lag)
			c.restore("c")
			send(1000)
			c.respond("c", broken)
			send(15)
			c.restore("c")
			send(2500)
			if circuit := c.Snapshot().Nodes[2].Circuit; circuit != Closed {
				c.Errorf("25 s after a brief fault the breaker is %s", circuit)
			}
		})
	}
}
