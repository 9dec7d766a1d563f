package pool

import (
	"math"
	"time"
)

// A backlog must not knock over the node that ended the outage. So its release
// starts at the concurrency that the node was seen to take, and grows no further
// than it needs to. At a 503 or a 429 it steps back, and stays below that level.

const (
	minPace = 4
	// The most that a node took is remembered for one to two of these.
	seenPeriod = 30 * time.Second
	// drainGoal is the time in which a backlog should be gone.
	drainGoal = 2 * time.Second
	minReview = 100 * time.Millisecond
	// A node's refusals are passed over if they go on after this many steps back. They
	// are then about some clients, or else the load is too much either way.
	maxVainSteps = 4
)

// pace limits one node during a release.
type pace struct {
	limit                 float64 // zero for none
	goal, floor, ceiling  float64
	ignoresSheds, replied bool
	vainSteps             int

	seen   [2]int
	seenAt time.Time
}

// mostSeen is the most requests at a time that the node has lately served with no queue.
func (c *pace) mostSeen() int { return max(c.seen[0], c.seen[1], minPace) }

func (c *pace) restart() {
	start := float64(c.mostSeen())
	c.limit, c.goal, c.floor, c.ceiling, c.ignoresSheds = start, start, max(start/4, 1), math.Inf(1), false
	c.vainSteps = 0
}

func (c *pace) succeeded(level int, queued bool, now time.Time) {
	if now.Sub(c.seenAt) > seenPeriod {
		c.seen, c.seenAt = [2]int{0, c.seen[0]}, now
	}
	if !queued {
		c.seen[0] = max(c.seen[0], level)
	}
	if c.replied = true; c.limit > 0 {
		c.ceiling = max(c.ceiling, math.Floor(0.9*float64(level)))
		// In small steps, so that the first refusal stops it after few more.
		c.limit = min(c.limit+0.5, c.goal)
	}
}

func (c *pace) stepBack(level int) {
	if c.limit == 0 || c.ignoresSheds {
		return
	}
	if c.vainSteps += count(float64(level) <= c.ceiling); c.vainSteps > maxVainSteps {
		c.ceiling, c.ignoresSheds = math.Inf(1), true
	} else {
		c.ceiling = min(c.ceiling, max(math.Floor(0.95*float64(level-1)), c.floor))
		c.limit, c.goal = min(c.limit, c.ceiling), min(c.goal, c.ceiling)
	}
}

// release is the pool's progress through a backlog.
type release struct {
	reviewed time.Time
	arrivals uint64
	served   int
	perSlot  float64 // the most requests a second that one slot has served
}

// reviewRelease sets the nodes' goals, and reports whether pacing still holds anyone back.
func (p *Pool) reviewRelease(now time.Time) (pacing bool) {
	r, nodes := &p.hold.release, p.view.best[unrepeatable]
	slots := 0.0
	for _, n := range nodes {
		slots += math.Floor(n.pace.limit)
		pacing = pacing || n.pace.limit > 0 && 2*(n.pending.count+p.queue.woken) >= int(n.pace.limit)
	}
	period := now.Sub(r.reviewed)
	if pacing = pacing && p.queue.length()+p.queue.woken > 0; !pacing || r.reviewed.IsZero() {
		r.reviewed, r.arrivals, r.served = now, p.arrivals, p.hold.served
		return pacing
	}
	if period < max(minReview, p.traffic.median.value()) {
		return true
	}
	arrived, served := float64(p.arrivals-r.arrivals), float64(p.hold.served-r.served)
	r.reviewed, r.arrivals, r.served = now, p.arrivals, p.hold.served
	r.perSlot = max(r.perSlot, served/period.Seconds()/slots)

	growth := 1.5
	if served > 1.05*arrived {
		wanted := arrived/period.Seconds() + float64(p.queue.length())/drainGoal.Seconds()
		growth = min(wanted/r.perSlot/slots, 2)
	}
	for _, n := range nodes {
		c := &n.pace
		if c.limit == 0 {
			continue
		}
		if c.goal = min(max(c.limit*growth, c.limit+1), max(c.ceiling, c.limit), noLimit); !c.replied { // its slots are full of slow requests
			c.limit = c.goal
		}
		c.replied = false
	}
	return true
}
