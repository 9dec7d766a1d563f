package pool

import (
	"math"
	"slices"
	"time"
)

// With no gateway each node would get its share of the new requests, however it fared. So the
// limits that the pool sets by itself hold back only what comes on top: retries, a backlog, or
// another node's share. If such a limit is wrong, the node still gets all that it would have got.

// maxOwed bounds the burst that a node gets after it has had less than its share.
const maxOwed = 2

// maxLastWait leaves time to find out that a node which seemed up has stopped.
const maxLastWait = time.Second

type share struct {
	part     float64 // of the pool's requests
	owed     float64 // less than zero while it works on more than its share
	arrivals uint64  // the pool's, when owed was worked out
}

// divideShares goes by weight, among the nodes that don't stand by, and that the config does not drain.
func (p *Pool) divideShares() {
	first, total := math.MaxInt, 0
	for _, n := range p.nodes {
		if !n.Drain {
			first = min(first, n.Priority)
		}
	}
	takesAll := p.opts.Strategy.Name() == Ordered().Name()
	for _, n := range p.nodes {
		if n.share.part = 0; !n.Drain && n.Priority == first && (total == 0 || !takesAll) {
			n.share.part, total = float64(n.Weight), total+n.Weight
		}
	}
	for _, n := range p.nodes {
		n.share.part /= float64(max(total, 1))
	}
}

func (p *Pool) owedTo(n *Node) float64 {
	return min(n.share.owed+float64(p.arrivals-n.share.arrivals)*n.share.part, maxOwed)
}

// charge counts an attempt. What a node has finished no longer counts as extra.
func (p *Pool) charge(n *Node) {
	n.share.owed, n.share.arrivals = max(p.owedTo(n)-1, -float64(n.pending.count-n.pending.onTop)), p.arrivals
}

// isOnTop reports whether a request's next attempt uses up no share. One that has failed on a
// node which is up may fail everywhere, and its client may send any number of them.
func (p *Pool) isOnTop(req *Request) bool {
	return p.opts.Concurrency == 0 && !p.hold.active && slices.ContainsFunc(req.Attempts, (*Attempt).failedWhileUp)
}

func (a *Attempt) failedWhileUp() bool {
	return a.Verdict.Sent && a.Verdict.Outcome == Failure && (a.nodeIsUp() || a.Node.repeatsFalseAlarm())
}

// waitsLast reports whether such a retry waits for room behind the other requests, and ends after
// maxLastWait. That is so while some retries fail as the attempts before them did.
func (p *Pool) waitsLast(req *Request, now time.Time) bool {
	return now.Sub(p.vainRetryAt) < budgetSeconds*time.Second && p.isOnTop(req)
}

// getsShare reports whether a node's share passes the limit that was found for it. Under
// [AutoConcurrency] a cut stops that, and by default it takes clients that give up on the node.
func (p *Pool) getsShare(n *Node) bool {
	return p.doubtsLimits || n.capacity.isKnown && !n.auto.queues || n.auto.cutAt.IsZero() || p.opts.Concurrency == 0 && !n.auto.lostClients
}

// hasExtra reports whether a good part of a node's load is more than its share.
func (p *Pool) hasExtra(n *Node) bool {
	return float64(n.pending.onTop)-p.owedTo(n) > maxOwed+float64(n.pending.count)/8
}

// isSurging reports whether extra load has grown past what the node has been seen to serve. Its
// latency would show a queue only when that was already long.
func (p *Pool) isSurging(n *Node) bool {
	return p.hasExtra(n) && n.capacity.peak > 0 && float64(n.pending.count) >= n.capacity.reach() && n.state.contact <= silent
}

// shouldAwaitThaw reports whether a frozen node's share does better to wait, since the
// other nodes have begun to fail. It stops doing so once a client has given up.
func (p *Pool) shouldAwaitThaw(now time.Time) bool {
	i := slices.IndexFunc(p.nodes, func(n *Node) bool { return n.state.contact == frozen && !n.state.draining && n.share.part > 0 })
	if i < 0 {
		return false
	}
	f := p.nodes[i]
	if since := f.state.contactSince; p.queue.lastDeparture.After(since) || f.state.breaker.lastStrain.After(since) {
		return false
	}
	return !slices.ContainsFunc(p.view.best[unrepeatable], func(n *Node) bool {
		return n.state.contact != frozen && (!n.failsOften(now) || n.ErrorRate() < f.ErrorRate()+failingRate)
	})
}
