package pool

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// checked gives a cluster's nodes a check, which ends as a request would unless the fake drops it.
func checked(t *testing.T, ids string, configure func(*Options), test func(*cluster)) {
	t.Helper()
	inCluster(t, ids, configure, func(c *cluster) {
		c.update(func(o *Options) {
			o.Probes.Ready = nil
			o.Probes.Check = func(ctx context.Context, n *Node) error {
				f := c.with(n.ID, func(f *fake) { f.checks++ })
				if f.dropsChecks {
					return errTest
				}
				select {
				case <-time.After(f.stall):
					return f.verdict.Err
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		})
		test(c)
	})
}

func inTurn(o *Options) { o.Strategy = WeightedRoundRobin() }

func (c *cluster) freeze(id string, d time.Duration) {
	c.with(id, func(f *fake) { f.latency, f.stall = d, d })
}

func (c *cluster) checks(id string) int { return c.with(id, func(*fake) {}).checks }

// mixed sends GETs and POSTs in turn, from clients that give up after 3 s, and counts those that fail.
func (c *cluster) mixed(perSecond int, d time.Duration) (gets, posts int) {
	var all sync.WaitGroup
	failed := make([]bool, int(d.Seconds()*float64(perSecond)))
	for i := range failed {
		all.Go(func() {
			ctx, leave := context.WithTimeout(c.Context(), 3*time.Second)
			defer leave()
			failed[i] = c.send(ctx, Request{Repeat: []Repeat{Always, Never}[i%2]}).status != 200
		})
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	all.Wait()
	for i, failed := range failed {
		gets, posts = gets+count(failed && i%2 == 0), posts+count(failed && i%2 == 1)
	}
	return gets, posts
}

func TestOneClientsErrorsCostTheOthersNothing(t *testing.T) {
	for _, ids := range []string{"a", "abc"} {
		for _, strategy := range builtins {
			for _, own := range []Verdict{broken, overload, reset, timedOut} {
				checked(t, ids, func(o *Options) { o.Strategy = strategy }, func(c *cluster) {
					for i := range 80 {
						result, _ := c.Do(c.Context(), &Request{Repeat: Always, Facts: key("bad")}, func(*Attempt) Verdict { return own })
						if result.Release(); i%10 == 9 {
							got := c.post()
							equal(c, "another's status and wait", [2]int{got.status, int(got.took / (2 * tick))}, [2]int{200, 0})
						}
					}
				})
			}
		}
	}
}

func TestARestartBehindAForwarderIsAPause(t *testing.T) {
	for _, ids := range []string{"a", "abc"} {
		for _, rate := range []int{2, 30, 500} {
			checked(t, ids, inTurn, func(c *cluster) {
				for range 2 { // the second time, the check is known to work
					c.pass(10 * time.Second)
					for id := range strings.SplitSeq(ids, "") {
						c.respond(id, reset)
						time.AfterFunc(2*time.Second, func() { c.restore(id) })
					}
					gets, posts := c.mixed(rate, 4*time.Second)
					equal(c, "failed GETs, and no more than a POST for a node", [2]bool{gets == 0, posts <= len(ids)}, [2]bool{true, true})
				}
			})
		}
	}
}

func TestAFrozenNodeIsLeftAndTakenBack(t *testing.T) {
	for _, rate := range []int{3, 50, 1000} {
		for _, latency := range []time.Duration{time.Millisecond, 40 * time.Millisecond} {
			checked(t, "abc", inTurn, func(c *cluster) {
				for _, id := range []string{"a", "b", "c"} {
					c.slow(id, latency)
				}
				c.mixed(rate, 5*time.Second)
				equal(c, "checks of a sound node", c.checks("a"), 0)
				c.freeze("a", time.Hour)
				gets, posts := c.mixed(rate, 20*time.Second)
				equal(c, "failed GETs", gets, 0)
				equal(c, "failed POSTs are at most those of 150 ms", posts <= 1+rate/6*150/1000, true)
				equal(c, "status", c.Snapshot().Nodes[0].Frozen, true)
				c.freeze("a", latency)
				c.pass(4 * time.Second)
				equal(c, "reason once thawed", c.Snapshot().Nodes[0].Reason, "")
			})
		}
	}
}

func TestSlowEndpointsDrawFewChecksAndIdleNodesNone(t *testing.T) {
	checked(t, "ab", nil, func(c *cluster) {
		c.slow("a", 5*time.Millisecond)
		c.mixed(100, time.Second)
		c.pass(time.Hour)
		equal(c, "checks while idle", c.checks("a")+c.checks("b"), 0)
		c.slow("a", 50*time.Second)
		c.expect(c.get(), "a", 200, nil)
		equal(c, "checks of a long poll are few", c.checks("a") <= 6, true)
		equal(c, "events", len(c.eventsOf(ReachChanged)), 0)
	})
}

func TestASlowRequestIsNotChasedRoundNodesWithOneWorker(t *testing.T) {
	checked(t, "abc", nil, func(c *cluster) {
		c.mixed(100, time.Second)
		report := func() (route string) {
			result, _ := c.Do(c.Context(), &Request{Repeat: Always}, func(a *Attempt) Verdict {
				route += a.Node.ID
				c.freeze(a.Node.ID, 10*time.Second)
				time.AfterFunc(10*time.Second, func() { c.freeze(a.Node.ID, 0) })
				select {
				case <-time.After(10 * time.Second):
					return answered
				case <-a.Context().Done():
					return Verdict{Sent: true, Err: errTest}
				}
			})
			result.Release()
			c.pass(time.Minute)
			return route
		}
		equal(c, "nodes tried the first time, when it looks like a freeze", len(report()), 2)
		equal(c, "after that", report(), "a")
	})
}

func TestARequestIsNotMovedBackToANodeThatFailedIt(t *testing.T) {
	checked(t, "ab", nil, func(c *cluster) {
		c.mixed(100, time.Second)
		c.respond("a", overload)
		c.freeze("b", 5*time.Second)
		c.expect(c.get(), "ab", 200, nil)
	})
}

func TestANodeThatDropsChecksStillServes(t *testing.T) {
	for _, repeat := range []Repeat{Always, Never} {
		checked(t, "a", nil, func(c *cluster) {
			c.with("a", func(f *fake) { f.dropsChecks = true })
			for i := range 3 {
				result, _ := c.Do(c.Context(), new(Request), func(*Attempt) Verdict { return reset })
				result.Release()
				c.pass(100 * time.Millisecond)
				got := c.send(c.Context(), Request{Repeat: repeat})
				c.expect(got, "a", 200, nil)
				if i > 0 || repeat == Always {
					equal(c, "wait", got.took, 0)
				}
				c.pass(10 * time.Second)
			}
		})
	}
}

func TestANodeThatFailsSomeRequestsLosesItsShare(t *testing.T) {
	for _, rate := range []int{50, 400} {
		for _, share := range []float64{0.15, 0.33, 0.9} {
			inCluster(t, "abcd", inTurn, func(c *cluster) {
				random, failed, sent := rand.New(rand.NewPCG(1, 2)), 0, 60*rate
				for range sent {
					result, _ := c.Do(c.Context(), &Request{Repeat: []Repeat{Always, Never}[random.IntN(2)]}, func(a *Attempt) Verdict {
						if a.Node.ID == "a" && random.Float64() < share {
							return overload
						}
						return answered
					})
					result.Release()
					failed += count(result.Verdict.Status != 200)
					time.Sleep(time.Second / time.Duration(rate))
				}
				if float64(failed) > 0.0025*float64(sent) {
					c.Errorf("at %d a second, with a share of %v: %d of %d failed", rate, share, failed, sent)
				}
			})
		}
	}
}

func TestMoreThanHalfOfAPoolIsLeftOutOnlyOnProof(t *testing.T) {
	inCluster(t, "abcd", inTurn, func(c *cluster) {
		for _, id := range []string{"a", "b", "c"} {
			c.respond(id, overload)
		}
		c.mixed(100, 3*time.Second)
		_, posts := c.mixed(100, 500*time.Millisecond)
		equal(c, "failed POSTs", posts, 0)
	})
}

func TestRejectFailsFastAndOffNeverOpens(t *testing.T) {
	inCluster(t, "a", func(o *Options) { o.Breaker.Reject = true }, func(c *cluster) {
		c.respond("a", broken)
		for range 5 {
			c.expect(c.post(), "a", 500, nil)
		}
		got := c.post()
		c.expect(got, "", 0, ErrUnavailable)
		equal(c, "wait", got.took, 0)
		c.restore("a")
		c.pass(c.opts.Breaker.Recovery)
		for range 3 {
			c.expect(c.post(), "a", 200, nil)
		}
		c.expectNode(0, Healthy, Closed)
	})
	inCluster(t, "ab", func(o *Options) { o.Breaker.Off = true }, func(c *cluster) {
		c.respond("a", overload)
		for range 50 {
			c.expect(c.get(), "ab", 200, nil)
		}
	})
}

func TestANewNodeEarnsItsTraffic(t *testing.T) {
	inCluster(t, "a", nil, func(c *cluster) {
		c.with("b", func(f *fake) { f.verdict, f.ready = overload, errTest })
		c.update(func(o *Options) { o.Nodes = []NodeSpec{{ID: "b"}, o.Nodes[0]} })
		c.pass(time.Minute)
		c.expect(c.post(), "a", 200, nil)

		c.with("c", func(f *fake) { f.verdict, f.ready = overload, errTest })
		c.update(func(o *Options) { o.Nodes = []NodeSpec{{ID: "c"}} })
		get, post := c.begin(c.Context(), Request{Repeat: Always}), c.begin(c.Context(), Request{})
		c.pass(20 * time.Second)
		c.restore("c")
		equal(c, "the GET, which made the trials", (<-get).status, 200)
		c.expect(<-post, "c", 200, nil)
	})
}

func TestAFixedLimitIsNeverPassed(t *testing.T) {
	for _, strategy := range []Strategy{WeightedRoundRobin(), Ordered(), pickFunc(func([]*Node) int { return 0 })} {
		inCluster(t, "ab", func(o *Options) { o.Strategy, o.Concurrency = strategy, 3 }, func(c *cluster) {
			c.slow("a", 20*time.Millisecond)
			c.slow("b", 30*time.Millisecond)
			gets, posts := c.mixed(400, 2*time.Second)
			equal(c, "failures", gets+posts, 0)
			equal(c, "peaks", [2]int{c.with("a", func(*fake) {}).peak, c.with("b", func(*fake) {}).peak}, [2]int{3, 3})
			equal(c, "holds", len(c.eventsOf(HoldStarted)), 0)
		})
	}
	inCluster(t, "a", func(o *Options) { o.Concurrency = 1 }, func(c *cluster) {
		stream, _ := c.Do(c.Context(), new(Request), func(*Attempt) Verdict { return answered })
		c.expect(c.send(c.Context(), Request{Hold: &Hold{}}), "", 0, ErrNodesFull)
		waiter := c.begin(c.Context(), Request{})
		stream.Release()
		c.expect(<-waiter, "a", 200, nil)
	})
}

func TestAutoDoesNotThrottleAHealthyPool(t *testing.T) {
	mixes := [][]time.Duration{
		{2 * time.Millisecond, 5 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second},
		{time.Millisecond, time.Second, time.Second, time.Second, time.Second, time.Second, time.Second, 3 * time.Second},
		{10 * time.Millisecond, 10 * time.Millisecond, 10 * time.Millisecond, 30 * time.Second},
	}
	for _, mix := range mixes {
		for _, rate := range []int{20, 300} {
			inCluster(t, "ab", func(o *Options) { o.Strategy, o.Concurrency = LeastConnections(), AutoConcurrency }, func(c *cluster) {
				random := rand.New(rand.NewPCG(1, 2))
				var all sync.WaitGroup
				for i := range 40 * rate {
					// The load grows, and halfway every endpoint becomes slower.
					latency := mix[random.IntN(len(mix))] + time.Duration(count(i > 20*rate))*400*time.Millisecond
					stream := time.Duration(random.IntN(2)) * 20 * time.Second
					all.Go(func() {
						result, _ := c.Do(c.Context(), new(Request), func(*Attempt) Verdict { time.Sleep(latency); return answered })
						time.Sleep(stream)
						result.Release()
					})
					time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Second) / float64(rate) * (1.5 - float64(i)/float64(40*rate))))
				}
				all.Wait()
				if waited := c.Snapshot().HeldTotal; waited > 0 {
					c.Errorf("%v at %d a second: %d requests waited", mix, rate, waited)
				}
			})
		}
	}
}

func (c *cluster) hedged(req Request, delay time.Duration, latency func(*Attempt) time.Duration) time.Duration {
	start := time.Now()
	result, _ := c.Hedge(c.Context(), &req, delay, func(a *Attempt) Call {
		wait := latency(a)
		return &funcCall{send: func() Verdict {
			select {
			case <-time.After(wait):
				return answered
			case <-a.Context().Done():
				return Verdict{Sent: true, Err: errTest}
			}
		}}
	})
	defer result.Release()
	return time.Since(start)
}

func TestHedgingCutsTheTailWithinItsBudget(t *testing.T) {
	for _, usual := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 200 * time.Millisecond} {
		inCluster(t, "abc", inTurn, func(c *cluster) {
			random, times := rand.New(rand.NewPCG(1, 2)), make([]time.Duration, 2000)
			oneIn := 50
			latency := func(*Attempt) time.Duration {
				if random.IntN(oneIn) == 0 {
					return 200 * usual
				}
				return usual + time.Duration(random.Float64()*float64(usual)/2)
			}
			for i := range times {
				times[i] = c.hedged(Request{Repeat: Always}, AutoHedge, latency)
			}
			slices.Sort(times)
			equal(c, "p99 is within eight times the usual", times[len(times)*99/100] <= 8*usual, true)
			s := c.Snapshot()
			equal(c, "under 5% more load", s.Hedges < 100, true)
			equal(c, "blame and leases", s.Nodes[0].Failures+uint64(s.Nodes[0].Active), 0)

			oneIn = 1
			c.hedged(Request{}, AutoHedge, latency)
			equal(c, "hedges of a POST", c.Snapshot().Hedges, s.Hedges)
			for range 500 { // every node is slow, so no hedge wins
				c.hedged(Request{Repeat: Always}, usual, func(*Attempt) time.Duration { return 10 * usual })
			}
			equal(c, "hedges in vain are few", c.Snapshot().Hedges-s.Hedges < 20, true)
		})
	}
}

func TestAGETOutlastsNodesThatDieOneAfterAnother(t *testing.T) {
	const ids = "abcdefghij"
	for _, gap := range []time.Duration{50 * time.Microsecond, time.Millisecond, 8 * time.Millisecond} {
		checked(t, ids, inTurn, func(c *cluster) {
			start := time.Now()
			var all sync.WaitGroup
			defer all.Wait()
			diesAt := func(id string) time.Time { return start.Add(time.Second + time.Duration(strings.Index(ids, id))*gap) }
			for id := range strings.SplitSeq(ids, "") {
				all.Go(func() {
					time.Sleep(time.Until(diesAt(id)))
					c.respond(id, reset)
					time.Sleep(2 * time.Second)
					c.respond(id, answered)
				})
			}
			for range 600 {
				all.Go(func() {
					result, err := c.Do(c.Context(), &Request{Repeat: Always}, func(a *Attempt) Verdict {
						const work = 30 * time.Millisecond
						if left := time.Until(diesAt(a.Node.ID)); left < work && left > -2*time.Second {
							time.Sleep(left)
							return reset
						}
						time.Sleep(work)
						return answered
					})
					if result.Release(); err != nil {
						c.Errorf("with %s between deaths: %v", gap, err)
					}
				})
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
}
