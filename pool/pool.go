package pool

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ErrNoSuchNode is returned for an id that the pool does not have.
var ErrNoSuchNode = errors.New("no such node")

// Pool is a set of nodes and all that is known about them. It is safe for
// concurrent use.
type Pool struct {
	name    string
	clock   Clock
	wakeRun chan struct{}

	mu    sync.Mutex
	opts  *Options // replaced, never modified
	nodes []*Node  // likewise
	// leaving were removed while they had requests.
	leaving []*Node
	view    view
	chooser
	budget budget
	queue  queue
	hold   hold
	hedges hedgeBudget
	// strain is the recent share of requests that were shed or given up.
	strain float64
	// soundest had the fewest errors at the last tick, of the nodes that were not away.
	soundest *Node
	// slowRequest is the latest that froze a second node as it had frozen the first.
	slowRequest struct {
		took time.Duration
		at   time.Time
	}
	restTrial   *Attempt  // see lastResort
	vainRetryAt time.Time // see waitsLast

	running, ticking                   bool // see Run
	hadNodes, probePathWrong           bool
	hasAutoLimits                      bool
	addsLoad, awaitsThaw, doubtsLimits bool
	addedLoadAt                        time.Time
	fullUntil                          time.Time // the latest of the nodes' capacity.until
	limitsNeededAt                     time.Time

	arrivals, retries, exhausted uint64

	events eventQueue
}

// New returns a pool that can take requests at once. Probes and hold need
// [Pool.Run] as well.
func New(name string, opts Options) (*Pool, error) {
	p := &Pool{name: name, clock: opts.Clock, wakeRun: make(chan struct{}, 1)}
	if p.clock == nil {
		p.clock = realClock{}
	}
	// Seeded from the clock, so that a simulation repeats exactly.
	p.random.Seed(uint64(p.clock.Now().UnixNano()), hashString(name))
	if err := p.Update(opts); err != nil {
		return nil, err
	}
	return p, nil
}

// Name returns the name given to [New].
func (p *Pool) Name() string { return p.name }

// Update replaces the options, or changes nothing if they are not valid. A node
// with the same id and URL keeps its health, breaker, counters and drain mark.
// Attempts on a removed node finish, and waiters go on under the new options.
func (p *Pool) Update(opts Options) error {
	if err := opts.Validate(); err != nil {
		return fmt.Errorf("pool %q: %w", p.name, err)
	}
	if opts.Fallback == nil {
		opts.Fallback = WeightedRoundRobin()
	}
	if opts.Strategy == nil {
		opts.Strategy = opts.Fallback
	}
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()

	previous := make(map[[2]string]*record, len(p.nodes))
	for _, n := range p.nodes {
		previous[[2]string{n.ID, n.URL}] = n.record
		n.removed = true
	}
	p.leaving = append(p.leaving, p.nodes...)
	p.opts, p.nodes = &opts, make([]*Node, len(opts.Nodes))
	for i, spec := range opts.Nodes {
		n := &Node{NodeSpec: spec.withDefaults()}
		if n.record = previous[[2]string{n.ID, n.URL}]; n.record == nil {
			n.record = p.newRecord(n.ID, now)
			if len(previous) > 0 {
				n.state.rampSince = now
			}
			if p.awaitReady(n, now); p.hold.active {
				n.pace.restart()
			}
			n.state.founding = len(previous) == 0 && n.state.contact == warming
		}
		n.removed = false
		p.applyDrain(n, now, "the config")
		if opts.Probes.Off {
			p.change(n, now, "probes are off", func(s *state) {
				if s.live, s.ready = (streak{}), (streak{}); s.contact != refusing && s.contact != responding {
					s.regain(now)
				}
			})
		}
		if opts.Breaker.Off {
			p.change(n, now, "the breaker is off", func(s *state) { s.breaker.reset() })
		}
		p.nodes[i] = n
	}
	p.pruneLeaving()
	p.divideShares()
	p.hadNodes = p.hadNodes || len(p.nodes) > 0
	p.refresh(now)
	nudge(p.wakeRun)
	return nil
}

func (p *Pool) pruneLeaving() {
	p.leaving = slices.DeleteFunc(p.leaving, func(n *Node) bool { return !n.removed || n.InFlight() == 0 })
}

// awaitReady keeps requests from a node whose process may have just started,
// with no failed connect to show it.
func (p *Pool) awaitReady(n *Node, now time.Time) {
	if probes := &p.opts.Probes; probes.Ready != nil && !probes.Off && n.state.contact < dropping {
		p.change(n, now, "waiting for the ready probe", func(s *state) { s.lose(warming, now) })
		n.probeNow = true
	}
}
