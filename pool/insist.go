package pool

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Besides an index, [Strategy.Pick] can return these two, or the result of [Refuse].
// The fallback is then not asked.
const (
	// Wait declines these candidates. The strategy is offered the next best, such as
	// standbys and nodes that the request has tried. When none is left, the request
	// waits as in an outage, and the strategy is asked again from time to time.
	Wait = math.MinInt32 + iota
	// AskLater is for a strategy that can't decide now. The request waits, and the
	// strategy is asked again after a pause that grows each time.
	AskLater
)

// Refuse is what [Strategy.Pick] returns to end a request with a [Refusal]. The
// status must be from 400 to 599.
func Refuse(status int) int { return Wait + status }

// Refusal is the error of a request that its strategy refused. Its value is the status.
type Refusal int

func (r Refusal) Error() string { return fmt.Sprintf("the strategy refused it with status %d", int(r)) }

// RefusalOf returns the refusal that a result of [Strategy.Pick] stands for, if any.
func RefusalOf(choice int) (_ Refusal, ok bool) {
	if choice < Refuse(400) || choice > Refuse(599) {
		return 0, false
	}
	return Refusal(choice - Wait), true
}

// decides reports whether a result of [Strategy.Pick] leaves nothing to the fallback.
func decides(choice int, candidates []*Node) bool {
	_, refuses := RefusalOf(choice)
	return choice >= 0 && choice < len(candidates) || refuses || choice == Wait || choice == AskLater
}

// Shadow is told of each choice, and changes none. It may be an [Observer] and an
// [EndObserver] too.
type Shadow interface {
	// Compare is called as [Strategy.Pick] is, before the chosen node is leased, but only with
	// the first choice for each attempt. choice is an index, [Wait] or a refusal.
	Compare(req *Request, candidates []*Node, choice int)
}

// askAgainAfter is the usual pause before a strategy that waits is asked again. What
// it waits for may be something that the pool can't see.
const askAgainAfter = 100 * time.Millisecond

// insistence is what keeps a request from nodes that could take it.
type insistence struct {
	declined map[*record]bool // by the strategy, for the next attempt
	// postponed is the pause after the latest AskLater, or zero after a Wait.
	postponed time.Duration
	// pinned means that the predicate wants stayOn and no other node.
	pinned bool
}

func (r *Request) insists() bool { return r.pinned || len(r.declined) > 0 }

// obey applies a choice that is not an index. Its error is a [Refusal].
func (p *Pool) obey(req *Request, candidates []*Node, choice int) error {
	if refusal, ok := RefusalOf(choice); ok {
		return refusal
	}
	if choice == AskLater {
		candidates, req.postponed = p.nodes, max(3*req.postponed, tick)
	} else {
		req.postponed = 0
	}
	if req.declined == nil {
		req.declined = map[*record]bool{}
	}
	for _, n := range candidates {
		req.declined[n.record] = true
	}
	return nil
}

// declinedFor is how long a waiter keeps away from the nodes that were declined for it.
// All the waiters together ask about a thousand times a second at most.
func (p *Pool) declinedFor(req *Request) time.Duration {
	if len(req.declined) == 0 {
		return math.MaxInt64
	}
	pause := askAgainAfter
	if req.postponed > 0 {
		pause = req.postponed
	}
	return max(pause, time.Duration(p.queue.length())*time.Millisecond)
}

const maxNotes = 8

// Note adds to [Request.Notes], unless that has the text already or is full.
func (r *Request) Note(text string) {
	if len(r.Notes) < maxNotes && !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}
