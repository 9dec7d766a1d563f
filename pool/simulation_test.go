package pool

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var (
	seeds     = flag.Int("seeds", 60, "how many worlds the simulation draws")
	firstSeed = flag.Int("seed", 1, "the first of them; with -seeds 1 -v the pool's events are logged")
)

// A world is some nodes, their faults, and the requests that clients send them.
type world struct {
	seed                       uint64
	nodes                      []modelNode
	strategy                   Strategy
	load, spread, slow, bad    float64
	latency, timeout, duration time.Duration
	concurrency                int
	hedge                      bool
	own                        *Verdict // what the bad requests get
	requests                   []modelRequest
}

type modelRequest struct {
	at, work time.Duration
	post     bool
	// own is the response that the request brings on itself at any node, if it is a bad one.
	own *Verdict
}

func drawWorld(seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	w := &world{seed: seed}

	// Most worlds are small, so that there can be many.
	most := 3000.0
	if seed%1000 == 0 {
		most = 300_000
	} else if seed%50 == 0 {
		most = 30_000
	}
	var size, workers int
	for w.latency == 0 || w.latency > w.duration/25 {
		size, workers, w.load = int(between(1, 21)), int(between(5, 501)), between(0.1, 5)
		w.duration = time.Duration(between(5, 30) * float64(time.Second))
		w.latency = time.Duration(max(between(0.002, 0.5)*float64(time.Second), float64(w.duration)*w.load*float64(size*workers)/most))
	}
	w.timeout = max(time.Duration(between(1, 30)*float64(time.Second)), 8*w.latency)
	w.spread, w.strategy = r.Float64()*0.7, builtins[r.IntN(len(builtins))]
	if oneIn(4) {
		w.slow = between(0.005, 0.05)
	}
	if oneIn(4) {
		w.bad = between(0.01, 0.5)
	}
	if oneIn(5) {
		w.concurrency = AutoConcurrency
	}
	w.hedge = oneIn(5)

	w.nodes = slices.Repeat([]modelNode{{workers: workers, sheds: oneIn(2)}}, size)
	for range r.IntN(4) {
		fault := modelNode{workers: workers, sheds: w.nodes[0].sheds, fault: 1 + fault(r.IntN(int(faultKinds)-1)), share: between(0.05, 1.5)}
		if !oneIn(6) { // else it is there from the start
			fault.from = time.Duration(r.Float64() * float64(w.duration) / 2)
		}
		fault.to = fault.from + time.Duration(between(0.01, 1)*float64(w.duration))
		if fault.fault >= slowsDown {
			fault.share = between(2, 20)
		}
		for range []int{1, 1, 1, 1 + size/2, 4 * size}[r.IntN(5)] {
			w.nodes[r.IntN(size)] = fault
		}
	}

	w.own = []*Verdict{&broken, &overload, &reset, {Sent: true, Status: 429}}[r.IntN(4)]
	posts := []float64{0, 0.5, 0.5, 1}[r.IntN(4)]
	gap := float64(w.latency) * (1 + 9*w.slow) / w.load / float64(size*workers)
	for at := time.Duration(0); at < w.duration; at += 1 + time.Duration(r.ExpFloat64()*gap) {
		req := modelRequest{at: at, post: r.Float64() < posts}
		req.work = time.Duration(float64(w.latency) * math.Exp(w.spread*r.NormFloat64()-w.spread*w.spread/2))
		if r.Float64() < w.slow {
			req.work *= 10
		}
		if r.Float64() < w.bad {
			req.own = w.own
		}
		w.requests = append(w.requests, req)
	}
	return w
}

func (w *world) String() string {
	text := fmt.Sprintf("seed %d: %d nodes of %d workers (shedding: %v), %s, concurrency %d, hedge %v; %d requests in %s, load %.2f, "+
		"latency %s, timeout %s, %.2f slow, %.2f bad", w.seed, len(w.nodes), w.nodes[0].workers, w.nodes[0].sheds, w.strategy.Name(),
		w.concurrency, w.hedge, len(w.requests), w.duration.Round(time.Millisecond), w.load, w.latency.Round(time.Millisecond),
		w.timeout.Round(time.Millisecond), w.slow, w.bad)
	if w.bad > 0 {
		text += " with " + w.own.Cause()
	}
	lines := []string{text}
	for i := range w.nodes {
		if w.nodes[i].fault != noFault {
			lines = append(lines, fmt.Sprintf("node %d: %s", i, &w.nodes[i]))
		}
	}
	return strings.Join(lines, "\n\t")
}

func (w *world) freshNodes() []modelNode {
	nodes := slices.Clone(w.nodes)
	for i := range nodes {
		nodes[i].random = rand.New(rand.NewPCG(w.seed, uint64(1+i)))
	}
	return nodes
}

func (req *modelRequest) sendTo(m *modelNode, now time.Duration) (end time.Duration, v Verdict, ran bool) {
	if req.own == nil {
		return m.serve(now, req.work)
	}
	if end, v, ran = m.serve(now, req.work/10); v.Status == 200 {
		v = *req.own
	}
	return end, v, ran
}

// served counts the requests that got a good response in time, and of those the ones
// that got it before requests stopped coming. Either alone would depend on where the
// world ends: the first favours a long queue in the nodes, and the second an empty one.
type served struct{ all, duringRun int }

func (s *served) add(ok, duringRun bool) {
	s.all += count(ok)
	s.duringRun += count(ok && duringRun)
}

// direct sends the requests with no pool. They go to the nodes in turn, unless the strategy is one that asks for an uneven share.
func (w *world) direct() (served served) {
	nodes := w.freshNodes()
	for i, req := range w.requests {
		switch w.strategy.Name() {
		case "ordered":
			i = 0
		case "hash":
			i = int(hashString(strconv.Itoa(i)) >> 1)
		}
		end, v, _ := req.sendTo(&nodes[i%len(nodes)], req.at)
		served.add(v.Status == 200 && end-req.at <= w.timeout, end <= w.duration)
	}
	return served
}

// pooled sends them through a pool with default settings.
func (w *world) pooled(t *testing.T) (served served, doubled int) {
	var mu sync.Mutex
	nodes, start := w.freshNodes(), time.Now()
	send := func(ctx context.Context, n *Node, req *modelRequest, runs *int) Verdict {
		now := time.Since(start)
		mu.Lock()
		end, v, ran := req.sendTo(n.Target.(*modelNode), now)
		*runs += count(ran)
		mu.Unlock()
		timer := time.NewTimer(end - now)
		defer timer.Stop()
		select {
		case <-timer.C:
			return v
		case <-ctx.Done():
			return Verdict{Sent: true, Err: ctx.Err()}
		}
	}
	opts := DefaultOptions()
	opts.Strategy, opts.Concurrency = w.strategy, w.concurrency
	for i := range nodes {
		opts.Nodes = append(opts.Nodes, NodeSpec{ID: strconv.Itoa(i), Target: &nodes[i]})
	}
	opts.Probes.Live = func(_ context.Context, n *Node) error {
		if m, now := n.Target.(*modelNode), time.Since(start); m.fault == restarts && m.from <= now && now < m.to {
			return errDial
		}
		return nil
	}
	opts.Probes.Check = func(ctx context.Context, n *Node) error {
		v := send(ctx, n, new(modelRequest), new(int))
		if v.Class == ConnectFailed {
			return errDial
		}
		return v.Err
	}
	if *seeds == 1 {
		opts.OnEvent = func(e Event) {
			if e.Type != FailoverTriggered && e.Type != FailoverExhausted {
				t.Log(e.Time.Sub(start).Round(time.Millisecond), e.Type, e.Node, e.To, e.Cause)
			}
		}
	}
	p, err := New(strconv.FormatUint(w.seed, 10), opts)
	if err != nil {
		t.Fatal(err)
	}
	go p.Run(t.Context())
	synctest.Wait()

	var clients sync.WaitGroup
	for i := range w.requests {
		req := &w.requests[i]
		time.Sleep(req.at - time.Since(start))
		if *seeds == 1 && i > 0 && req.at/time.Second != w.requests[i-1].at/time.Second {
			mu.Lock()
			t.Log(req.at.Truncate(time.Second), "served", served.all, describeLoad(p.Snapshot()))
			mu.Unlock()
		}
		clients.Go(func() {
			ctx, leave := context.WithTimeout(context.Background(), w.timeout)
			defer leave()
			request, runs := &Request{Facts: key(strconv.Itoa(i)), Repeat: Always}, 0
			if req.post {
				request.Repeat = Never
			}
			var result Result
			var err error
			if w.hedge {
				result, err = p.Hedge(ctx, request, AutoHedge, func(a *Attempt) Call {
					return &funcCall{send: func() Verdict { return send(a.Context(), a.Node, req, &runs) }}
				})
			} else {
				result, err = p.Do(ctx, request, func(a *Attempt) Verdict { return send(a.Context(), a.Node, req, &runs) })
			}
			result.Release()
			mu.Lock()
			defer mu.Unlock()
			served.add(err == nil && result.Verdict.Status == 200, time.Since(start) <= w.duration)
			doubled += count(req.post && runs > 1)
		})
	}
	clients.Wait()
	for _, n := range p.Snapshot().Nodes {
		equal(t, "leases left", n.Active, 0)
	}
	return served, doubled
}

func describeLoad(s Snapshot) string {
	var loads []string
	for _, n := range s.Nodes {
		loads = append(loads, fmt.Sprintf("%d/%d", n.Active, n.Limit))
	}
	return fmt.Sprintf("waiting %d, retries %d, hedges %d, in flight/limit %v", s.Held, s.Retries, s.Hedges, loads)
}

type funcCall struct {
	send    func() Verdict
	verdict Verdict
}

func (c *funcCall) Send()            { c.verdict = c.send() }
func (c *funcCall) Verdict() Verdict { return c.verdict }
func (*funcCall) Discard()           {}

// TestThePoolIsNeverWorseThanNoPool allows for 2% of the requests, and for the luck
// of which of them meet a fault. AutoConcurrency, which is no default, is allowed more
// where nodes slow down: it has to try a limit to learn that they don't queue.
func TestThePoolIsNeverWorseThanNoPool(t *testing.T) {
	for seed := range *seeds {
		w := drawWorld(uint64(*firstSeed + seed))
		t.Run(strconv.Itoa(*firstSeed+seed), func(t *testing.T) { inBubble(t, w.compare) })
	}
}

// Few worlds need the rules that these do.
func TestThePoolIsNoWorseInHardWorlds(t *testing.T) {
	for name, seed := range map[string]uint64{
		"all nodes but one freeze, and that one fails":      5056,
		"all nodes but one freeze for a moment":             3640,
		"all nodes freeze, and one thaws a moment sooner":   31491,
		"nodes go silent one after another":                 17693,
		"one node fails some requests as the other freezes": 18639,
		"nodes that shed all get slower":                    3346,
		"one of the nodes that shed gets slower":            6281,
		"most of the nodes that shed get slower":            20631,
		"bad requests are retried on the idle nodes":        8380,
		"an overloaded node restarts":                       5657,
		"one of two overloaded nodes restarts":              139,
		"the same, behind a forwarder":                      3132,
	} {
		t.Run(name, func(t *testing.T) { inBubble(t, drawWorld(seed).compare) })
	}
}

func (w *world) compare(t *testing.T) {
	direct, sent := w.direct(), len(w.requests)
	served, doubled := w.pooled(t)
	allowed := 0.02
	if w.concurrency == AutoConcurrency && slices.ContainsFunc(w.nodes, func(m modelNode) bool { return m.fault >= slowsDown }) {
		allowed = 0.2
	}
	luck := 2 * math.Sqrt(float64(min(direct.all, sent-direct.all)))
	shortfall := float64(min(direct.all-served.all, direct.duringRun-served.duringRun)) / (allowed*float64(sent) + luck + 1)
	t.Logf("seed %d: the shortfall is %.2f of what is allowed\n%s", w.seed, shortfall, w)
	if doubled > 0 || shortfall > 1 {
		t.Errorf("the pool served %v and ran %d POSTs twice; with no pool %v were served", served, doubled, direct)
	}
}

// steady is a world of equal nodes whose clients send POSTs and GETs alike.
func steady(size, workers int, latency time.Duration, load float64, node modelNode) *world {
	node.workers = workers
	w := &world{nodes: slices.Repeat([]modelNode{node}, size), strategy: WeightedRoundRobin(), load: load, latency: latency}
	w.duration, w.timeout = max(10*time.Second, 200*latency), max(5*time.Second*time.Duration(count(node.sheds)), time.Second, 10*latency)
	r := rand.New(rand.NewPCG(1, 1))
	for at := time.Duration(0); at < w.duration; at += time.Duration(float64(latency) / load / float64(size*workers)) {
		w.requests = append(w.requests, modelRequest{at: at, work: time.Duration(float64(latency) * (0.8 + 0.4*r.Float64())), post: r.IntN(2) == 0})
	}
	return w
}

func eachCapacity(t *testing.T, test func(t *testing.T, size, workers int, latency time.Duration)) {
	for _, c := range []struct {
		size, workers int
		latency       time.Duration
	}{{1, 5, 20 * time.Millisecond}, {1, 50, 250 * time.Millisecond}, {3, 8, 100 * time.Millisecond}, {1, 1, 5 * time.Millisecond}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inBubble(t, func(t *testing.T) { test(t, c.size, c.workers, c.latency) })
		})
	}
}

func (w *world) expectServed(t *testing.T, least float64) {
	t.Helper()
	if served, _ := w.pooled(t); float64(served.all) < least {
		t.Errorf("served %d, want %.0f\n%s", served.all, least, w)
	}
}

func TestABacklogDoesNotKnockOverTheNode(t *testing.T) {
	eachCapacity(t, func(t *testing.T, size, workers int, latency time.Duration) {
		w := steady(size, workers, latency, 0.5, modelNode{sheds: true, fault: restarts, from: 2 * time.Second, to: 5 * time.Second})
		w.expectServed(t, 0.99*float64(len(w.requests)))
	})
}

func TestAnOverloadedNodeThatShedsServesAllThatItCan(t *testing.T) {
	eachCapacity(t, func(t *testing.T, size, workers int, latency time.Duration) {
		w := steady(size, workers, latency, 5, modelNode{sheds: true})
		w.expectServed(t, 0.98*float64(w.direct().all))
	})
}

func TestANodeThatIsFullIsPassedOverAndNotLeftOut(t *testing.T) {
	for _, strategy := range builtins {
		inBubble(t, func(t *testing.T) {
			w := steady(3, 12, 100*time.Millisecond, 0.6, modelNode{sheds: true})
			w.strategy, w.nodes[0].workers = strategy, 4
			w.expectServed(t, 0.98*float64(len(w.requests)))
		})
	}
}

func TestNodesThatOnlyGetSlowerAreNotThrottled(t *testing.T) {
	for _, times := range []float64{10, 60, 190} {
		for _, over := range []time.Duration{2 * time.Second, 10 * time.Second} {
			for _, strategy := range []Strategy{WeightedRoundRobin(), LeastConnections()} {
				inBubble(t, func(t *testing.T) {
					w := steady(4, 10_000, 20*time.Millisecond, 0.00004, modelNode{fault: slowsGradually, from: time.Second, to: time.Second + over, share: times})
					w.strategy, w.timeout, w.nodes[3] = strategy, 5*time.Second, modelNode{fault: restarts, to: time.Hour}
					if over < w.duration {
						w.expectServed(t, 0.98*float64(len(w.requests)))
					} else { // while it lasts, it looks like a queue, and the fourth node's share may wait
						w.expectServed(t, float64(w.direct().all))
					}
				})
			}
		}
	}
}

func TestAutoKeepsAnOverloadedNodeThatQueuesServing(t *testing.T) {
	for _, load := range []float64{1.5, 5} {
		eachCapacity(t, func(t *testing.T, size, workers int, latency time.Duration) {
			w := steady(size, workers, latency, load, modelNode{})
			w.concurrency = AutoConcurrency
			w.expectServed(t, 0.85*float64(len(w.requests))/load)
		})
	}
}

func TestANodeThatFailsAtOnceDoesNotTakeTheQueue(t *testing.T) {
	for _, size := range []int{2, 3} {
		for _, share := range []float64{0.5, 0.9, 1} {
			for _, load := range []float64{1.1, 1.5} {
				inBubble(t, func(t *testing.T) {
					w := steady(size, 5, 50*time.Millisecond, load, modelNode{})
					w.concurrency, w.timeout = 5, 10*time.Second
					w.nodes[0] = modelNode{workers: 5, fault: flaky503, from: 5 * time.Second, to: 7 * time.Second, share: share}
					w.expectServed(t, 0.96*float64(len(w.requests)))
				})
			}
		}
	}
}
