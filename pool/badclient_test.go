package pool

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

// badClient is ordinary traffic to nodes that have room for all, and from some time on,
// one client whose requests fail on every node.
type badClient struct {
	own             *Verdict
	every, badEvery time.Duration
	work, badWork   time.Duration
}

// waits returns how long each ordinary request was held.
func (b badClient) waits(c *cluster) (waits []time.Duration) {
	var all sync.WaitGroup
	repeat := func(mean time.Duration, send func()) {
		r := rand.New(rand.NewPCG(1, uint64(mean)))
		for end := time.Now().Add(5 * time.Second); time.Now().Before(end); {
			all.Go(send)
			time.Sleep(time.Duration(r.ExpFloat64() * float64(mean)))
		}
	}
	send := func(work time.Duration, v Verdict) time.Duration {
		result, _ := c.Do(c.Context(), &Request{Repeat: Always}, func(*Attempt) Verdict {
			time.Sleep(work)
			return v
		})
		result.Release()
		return result.Held
	}
	all.Go(func() {
		time.Sleep(time.Second)
		repeat(b.badEvery, func() { send(b.badWork, *b.own) })
	})
	repeat(b.every, func() {
		held := send(b.work, answered)
		c.mu.Lock()
		defer c.mu.Unlock()
		waits = append(waits, held)
	})
	all.Wait()
	return waits
}

func TestABadClientsRetriesDoNotKeepTheOthersWaiting(t *testing.T) {
	const ms = time.Millisecond
	for _, own := range []*Verdict{&broken, &overload, &reset} {
		for _, ids := range []string{"abc", "abcdefgh"} {
			for _, work := range []time.Duration{5 * ms, 100 * ms} {
				for _, badWork := range []time.Duration{ms, 50 * ms, 300 * ms} {
					checked(t, ids, inTurn, func(c *cluster) {
						waits := badClient{own, 25 * ms, 4 * ms, work, badWork}.waits(c)
						longest, changes := slices.Max(waits), len(c.eventsOf(CircuitChanged))
						if longest > work+2*tick || changes > 2 {
							c.Errorf("a wait of %s and %d changes of %d breakers, with %s of work and %q after %s", longest, changes, len(ids), work, own.Cause(), badWork)
						}
					})
				}
			}
		}
	}
}
