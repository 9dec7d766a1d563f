package pool

import (
	"math"
	"time"
)

// A node has up to three limits. A fixed one counts requests until they are
// released, and is never passed. The pace of a release (pace.go) and the one that
// the pool finds (autolimit.go) count them until they are settled, so that streams
// take no room. Those two only make a request wait: one that can't is sent anyway,
// unless it is a retry that [Pool.waitsLast].

const noLimit = math.MaxInt32

func (p *Pool) isLimited() bool {
	return p.opts.Concurrency > 0 || p.hold.active || p.hasAutoLimits || p.awaitsThaw
}

// findsLimits is true by default too while, and soon after, the pool has itself added to the nodes'
// load, by a backlog or by a share that it has moved. That must not be what overloads them.
func (p *Pool) findsLimits() bool {
	return p.running && (p.opts.Concurrency == AutoConcurrency || p.opts.Concurrency == 0 && p.addsLoad)
}

// roomOn counts the node's share as room for a request that has neither waited nor been tried.
func (p *Pool) roomOn(n *Node, canWait, isNew bool) int {
	room := noLimit
	if p.opts.Concurrency > 0 {
		room = p.opts.Concurrency - n.InFlight()
	}
	if !canWait {
		return max(room, 0)
	}
	owed, taken := count(isNew && p.owedTo(n) > 0), n.pending.count+n.takenByFailures
	room -= n.takenByFailures * count(p.opts.Concurrency > 0)
	if n.pace.limit > 0 {
		room = min(room, max(int(n.pace.limit)-taken, owed))
	}
	if n.auto.limit > 0 {
		limit := int(n.auto.limit)
		if n.capacity.isKnown {
			limit = min(limit, n.capacity.fullAt)
		}
		room = min(room, max(limit-taken, owed*count(p.getsShare(n))))
	}
	if p.awaitsThaw {
		room = min(room, owed)
	}
	return max(room, 0)
}

// weighFailures lets failures keep their room for a while, on a node that has more of them than
// another. Else a node that fails at once would always have room, and take the whole queue.
func (p *Pool) weighFailures(n *Node, now time.Time) {
	if n.takenByFailures = 0; p.soundest != nil && n.ErrorRate() >= p.soundest.ErrorRate()+failingRate {
		n.takenByFailures = int(n.lingeringAt(now))
	}
}

func (p *Pool) findSoundest() {
	p.soundest = nil
	for _, n := range p.nodes {
		if !n.state.absent() && (p.soundest == nil || n.ErrorRate() < p.soundest.ErrorRate()) {
			p.soundest = n
		}
	}
}

// room is how many more requests the nodes in service can take.
func (p *Pool) room() (room int) {
	best := p.view.best[retryable]
	if len(best) == 0 {
		return noLimit
	}
	for _, n := range best {
		room += min(p.roomOn(n, true, false), noLimit-room)
	}
	return room
}

// withRoom returns the candidates that can take the request, which are none if it
// would take a waiter's place.
func (p *Pool) withRoom(req *Request, candidates []*Node, canWait bool) []*Node {
	isNew := req.waitSince.IsZero() && len(req.Attempts) == 0
	if q := &p.queue; canWait && !req.woken && q.woken > 0 && p.room() <= q.woken {
		return nil
	}
	for i, n := range candidates {
		if p.roomOn(n, canWait, isNew) > 0 {
			continue
		}
		kept := append(req.scratch[:0], candidates[:i]...) // which may be in place
		for _, n := range candidates[i+1:] {
			if p.roomOn(n, canWait, isNew) > 0 {
				kept = append(kept, n)
			}
		}
		req.scratch = kept
		return kept
	}
	return candidates
}

func (p *Pool) describeLimit(n *Node) (limit int, reason string) {
	consider := func(l int, why string) {
		if l > 0 && (limit == 0 || l < limit) {
			limit, reason = l, why
		}
	}
	consider(p.opts.Concurrency, "set by concurrency")
	if !n.state.absent() {
		consider(int(n.auto.limit), "found from latency and throughput")
		consider(int(n.pace.limit), "a backlog is being released")
	}
	return limit, reason
}
