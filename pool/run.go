package pool

import (
	"context"
	"sync"
	"time"
)

// tick is the pace of upkeep while a pool is busy, and of probes during a hold.
// A request sets no timer of its own.
const tick = 25 * time.Millisecond

// Run probes and checks the nodes, and tends the queue, until ctx ends. It then ends the hold
// for good, and returns once its goroutines have.
func (p *Pool) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer p.events.flush()
	defer group.Wait()
	defer p.EndHold()
	probers := map[*record]*prober{}
	var known *Options
	ticker := time.NewTimer(tick)
	defer ticker.Stop()
	p.setRunning(true)
	defer p.setRunning(false)
	for {
		p.mu.Lock()
		if known != p.opts {
			known = p.opts
			p.assignProbers(ctx, probers, &group)
		}
		var next <-chan time.Time
		if p.ticking = p.tend(ctx, &group); p.ticking {
			ticker.Reset(tick)
			next = ticker.C
		}
		p.mu.Unlock()

		select {
		case <-next:
		case <-p.wakeRun:
		case <-ctx.Done():
			return
		}
	}
}

func (p *Pool) assignProbers(ctx context.Context, probers map[*record]*prober, group *sync.WaitGroup) {
	for r, pr := range probers {
		if r.removed {
			pr.stop()
			delete(probers, r)
		}
	}
	for _, n := range p.nodes {
		pr := probers[n.record]
		if pr == nil {
			ctx, stop := context.WithCancel(ctx)
			pr = &prober{pool: p, stop: stop}
			probers[n.record] = pr
			group.Go(func() { pr.run(ctx) })
		}
		pr.node = n
		nudge(n.wakeProber)
	}
}

func (p *Pool) setRunning(running bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running, p.view.stale = running, true
}

// tend does one tick's upkeep, and reports whether there will be more to do.
func (p *Pool) tend(ctx context.Context, checks *sync.WaitGroup) (busy bool) {
	now := p.clock.Now()
	p.catchUp(now)
	p.findSoundest()
	for _, n := range p.nodes {
		p.weighFailures(n, now)
		if p.watchNode(n, now) {
			timeout, check := p.opts.Probes.Timeout, p.opts.Probes.Check
			checks.Go(func() { p.applyCheck(ctx, n, ask(ctx, check, n, timeout)) })
		}
		watched := n.watch.unanswered > 0 && n.state.contact <= silent || n.state.contact == frozen
		busy = busy || n.pending.count > 0 || watched && p.checks(n) || now.Sub(n.watch.heardAt) < tick
	}
	p.tendAutoLimits(now)
	p.awaitsThaw = p.shouldAwaitThaw(now)
	p.tendHold(now)
	p.queue.measure(p.opts.Concurrency <= 0 && p.addsLoad, now)
	p.reconsider(now)
	p.catchUp(now)
	p.dispatch(now)
	return busy || p.hold.active || p.hasAutoLimits || p.queue.length() > 0
}
