package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A node is suspected when it hangs up with no response, or owes responses and has
// sent none for a while. It then gets one check. A hang-up there means that it is
// restarting, so requests wait for it. Silence means that it is frozen, so those
// that can be repeated move.

const (
	minSilence = 60 * time.Millisecond
	// Each false alarm doubles the silence that a node is allowed, up to maxTolerance.
	maxTolerance = time.Second
	minCheckWait = 200 * time.Millisecond
	// A node that is stopping closes its idle connections, and finishes what it has.
	// So a response to an older request clears that suspicion only after drainTime.
	drainTime = time.Second
	// slowRequestMemory is how long a request that froze two nodes is remembered.
	slowRequestMemory = 10 * time.Minute
)

// watch is what the pool goes by in suspecting a node.
type watch struct {
	heardAt    time.Time
	owedSince  time.Time // when the first of the unanswered was sent
	unanswered int       // requests sent since heardAt
	tolerance  time.Duration
	gap        time.Duration // the longest, of late, that it owed responses and sent none
	took       time.Duration // for its latest response

	checking  bool
	checkedAt time.Time
	clearAt   time.Time // from when any response clears a hang-up
	// Hang-ups raise no suspicion until quietUntil, which moves out as checks pass,
	// so that one client's requests can't have a node checked without end.
	quietUntil time.Time
	quietFor   time.Duration
	// A node that stops meanwhile is told by a far longer run of hang-ups, with no
	// response among them, than the run that raised the last suspicion.
	run, lastRun int

	// Some servers drop the check and serve everything else. Real requests test a
	// node until checkWorks. If one of those finds it up, the next check decides
	// whether checks are of any use.
	checkWorks, checkInDoubt, checkUseless bool
}

func (w *watch) sent(now time.Time) {
	if w.unanswered++; w.unanswered == 1 {
		w.owedSince = now
	}
}

func (w *watch) heard(sent, now time.Time) {
	w.took = now.Sub(sent)
	w.gap = max(w.gap-w.gap/16, min(now.Sub(w.heardAt), w.took, maxTolerance))
	w.heardAt, w.unanswered, w.run = now, 0, 0
	w.tolerance -= w.tolerance / 32
}

// suspectsHangUp notes a hang-up, and reports whether it is worth a check.
func (w *watch) suspectsHangUp(now time.Time) bool {
	if w.run++; now.Before(w.quietUntil) && w.run <= 2*w.lastRun {
		return false
	}
	w.run, w.lastRun = 0, w.run
	return true
}

func (w *watch) changed(to contact, now time.Time) {
	if to == responding {
		w.heardAt, w.unanswered = now, 0
	}
}

func (p *Pool) checks(n *Node) bool {
	return p.running && p.opts.Probes.Check != nil && !p.opts.Probes.Off && !n.watch.checkUseless
}

// checkWait is how long a silent node has to answer its check before it counts as frozen.
func (p *Pool) checkWait() time.Duration { return max(2*p.traffic.median.value(), minCheckWait) }

// recordContact notes what an attempt shows of its node. It runs inside [Pool.change].
func (p *Pool) recordContact(a *Attempt, now time.Time) {
	n, v := a.Node, &a.Verdict
	s := &n.state
	hangUp := v.Class == Reset || v.Class == ClosedEarly
	a.request.hangUps += count(v.Class == Reset && !a.ticket.trial)
	a.request.moved = a.request.moved || v.Class == Abandoned && a.abandoned && !a.ticket.trial
	switch {
	case a.ticket.returns != s.returns:
	case v.Class == ConnectFailed:
		s.lose(refusing, now)
	case hangUp && s.contact > dropping && a.ticket.trial && p.checks(n):
		s.lose(dropping, now)
	case hangUp && !s.down() && p.checks(n) && (v.Class == ClosedEarly || n.watch.suspectsHangUp(now)):
		s.lose(hungUp, now)
		if n.watch.clearAt = now.Add(tick); v.Class == ClosedEarly {
			n.watch.clearAt = now.Add(drainTime)
		}
	case v.Err != nil && (v.Class != Malformed || s.contact != refusing), s.contact == responding, s.live.verdict == failed && s.contact != refusing:
	case s.contact == warming && (v.Outcome != Success || v.Status >= 500):
	case !s.down() || a.ticket.trial || s.contact == hungUp && now.After(n.watch.clearAt):
		if s.contact == hungUp {
			p.recordFalseAlarm(n, now)
		}
		n.watch.checkInDoubt = a.ticket.trial && (s.contact == frozen || s.contact == dropping) && !n.watch.checkWorks
		if s.live.verdict == failed {
			s.live = streak{}
		}
		s.regain(now)
	}
}

// wastesWork reports whether a request seems to crash its handler after a node has spent time on it: two
// nodes have taken a while to hang up, and the first has responded to others since.
func (p *Pool) wastesWork(a *Attempt) bool {
	isSlowHangUp := func(a *Attempt) bool {
		return a != nil && a.Verdict.Class == Reset && a.Took > max(p.traffic.median.value()/2, tick)
	}
	first := a.earlier
	return isSlowHangUp(a) && isSlowHangUp(first) && first.nodeIsUp() && first.Node.watch.heardAt.After(first.Start.Add(first.Took+tick))
}

// nodeIsUp reports whether an attempt's node is under no suspicion, and has not been away since.
func (a *Attempt) nodeIsUp() bool {
	return a.Node.state.contact == responding && a.ticket.returns == a.Node.state.returns
}

// repeatsFalseAlarm reports whether a node is being checked for a hang-up, as it was a moment ago in a false alarm.
func (n *Node) repeatsFalseAlarm() bool {
	return n.state.contact == hungUp && n.state.contactSince.Sub(n.watch.quietUntil) <= maxTolerance
}

// checkFirst has a node checked before a request that has met trouble spends what
// may be its last attempt there. Nodes often restart or freeze together.
func (p *Pool) checkFirst(req *Request, n *Node, now time.Time) bool {
	if req.hangUps < 2 && !req.moved || n.state.contact > silent || !p.checks(n) || p.mayWait(req, true, now) != nil {
		return false
	}
	trouble := req.Attempts[0].Start.Add(minSilence)
	if !req.moved {
		trouble = req.heardSince
	}
	// After a false alarm, a node that is at work on other requests is left to show how those end.
	if !n.watch.heardAt.Before(trouble) || !req.moved && now.Before(n.watch.quietUntil) && n.pending.count > 0 {
		return false
	}
	p.change(n, now, "being checked, as other nodes have stopped responding", func(s *state) {
		s.lose(hungUp, now)
		s.trialAt = now.Add(p.checkWait()) // or the request would go there all the same, as a trial
	})
	return true
}

// watchNode does a tick's work for one node, and reports whether to start a check.
func (p *Pool) watchNode(n *Node, now time.Time) (check bool) {
	s, w := &n.state, &n.watch
	if p.checks(n) {
		if quiet := p.overdue(n, now); s.contact == responding && quiet > 0 {
			cause := fmt.Sprintf("no response for %s", quiet.Round(time.Millisecond))
			p.change(n, now, cause, func(s *state) { s.lose(silent, now) })
		} else if s.contact == silent && w.checking && now.Sub(s.contactSince) >= p.checkWait() {
			p.change(n, now, "it accepts connections, but responds to neither requests nor a check", func(s *state) { s.lose(frozen, now) })
		}
		wanted := s.contact == silent || s.contact == hungUp || s.contact == frozen && now.Sub(w.checkedAt) >= minProbeGap
		if check = !w.checking && (wanted || w.checkInDoubt); check {
			w.checking, w.checkedAt = true, now
		}
	}
	if s.contact > silent && n.pending.count > 0 && slices.ContainsFunc(p.nodes, func(o *Node) bool { return p.mayRelieve(o, n, now) }) {
		p.moveRequests(n, now)
	}
	return check
}

// overdue returns how long a node has been silent, if that is too long.
func (p *Pool) overdue(n *Node, now time.Time) time.Duration {
	w, usual := &n.watch, p.traffic.median.value()
	oldest := w.owedSince
	if first := n.pending.first; first != nil && (w.unanswered == 0 || first.Start.Before(oldest)) {
		oldest = first.Start
	} else if w.unanswered == 0 {
		return 0
	}
	// The more requests go unanswered, the less likely that all are slow ones.
	// A node that queues them responds at a pace of its own, though.
	allowed := max(max(3*usual, w.tolerance)/time.Duration(max(w.unanswered, 1)), 2*w.gap, minSilence)
	quiet := min(now.Sub(w.heardAt), now.Sub(oldest))
	switch w.unanswered {
	case 0: // it has been heard from since, so these are slow ones
		allowed = max(allowed, 3*w.heardAt.Sub(oldest))
	case 1:
		quiet = now.Sub(w.owedSince)
	}
	if p.view.present <= 1 || usual == 0 { // there is nowhere to steer, or nothing to go by
		allowed = max(allowed, p.opts.Probes.Timeout)
	}
	if quiet < allowed || now.Sub(oldest) < 2*usual {
		return 0
	}
	return quiet
}

// mayRelieve reports whether a node is in service, and has not gone slow or quiet along with another.
func (p *Pool) mayRelieve(n, other *Node, now time.Time) bool {
	w, since := &n.watch, other.state.contactSince
	return n.rank[retryable] <= rankTripped && n.state.contact == responding && now.Sub(n.since) >= p.checkWait() &&
		w.took <= max(p.checkWait(), now.Sub(since)) && (w.unanswered == 0 || w.heardAt.After(since.Add(-minSilence)))
}

// moveRequests abandons the attempts that wait for a node in vain.
func (p *Pool) moveRequests(n *Node, now time.Time) {
	room := p.room() - p.queue.waiters.Len()
	for a := n.pending.first; a != nil; a = a.next {
		waited := now.Sub(a.Start)
		switch {
		case !a.movable || a.abandoned:
			continue
		case n.Health() == Unhealthy:
		case a.ticket.trial && waited >= p.checkWait():
		case n.state.contact != frozen || a.ticket.trial:
			continue
		case room <= 0:
			continue // it would only wait in the gateway instead
		case !slices.ContainsFunc(p.nodes, func(o *Node) bool { return p.mayRelieve(o, n, now) && !a.request.hasTried(o) }):
			continue // this node may yet respond, and the others have failed the request already
		case a.prev == nil && now.Sub(p.slowRequest.at) < slowRequestMemory && waited < 2*p.slowRequest.took:
			// A node with one worker is silent while it works, and this may be the work.
			continue
		}
		if req := a.request; req.Replayable == nil || req.Replayable() {
			a.ctx.cancel(ErrAbandoned)
			room--
		}
		a.abandoned = true
	}
}

func checkCause(err error) string {
	if isDialError(err) {
		return err.Error()
	}
	return "it accepts connections, but fails a check: " + err.Error()
}

func (p *Pool) applyCheck(ctx context.Context, n *Node, err error) {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	s, w := &n.state, &n.watch
	w.checking = false
	_, timedOut := errors.AsType[silence](err)
	to := dropping
	switch {
	case ctx.Err() != nil:
		return
	case err == nil || isLocalLimit(err):
		w.checkWorks, w.checkInDoubt, to = w.checkWorks || err == nil, false, responding
		p.recordFalseAlarm(n, now)
	case timedOut && !w.checkInDoubt && w.heardAt.After(w.checkedAt.Add(drainTime)):
		to = responding // the check is only at the back of its queue
	case w.checkInDoubt && w.heardAt.Before(w.checkedAt.Add(-tick)):
		nudge(p.wakeRun) // it began before the node was found up
		return
	case w.checkInDoubt:
		w.checkUseless, w.checkInDoubt, to = true, false, responding
	case isDialError(err) && !timedOut:
		to = refusing
	case timedOut && s.contact != hungUp:
		to = frozen
	}
	if s.contact == responding || s.contact >= dropping {
		return
	}
	if to == responding {
		p.change(n, now, "it answered a check", func(s *state) { s.regain(now) })
	} else {
		p.change(n, now, checkCause(err), func(s *state) { s.lose(to, now) })
	}
	p.catchUp(now)
}

func (p *Pool) recordFalseAlarm(n *Node, now time.Time) {
	switch w := &n.watch; n.state.contact {
	case silent:
		w.tolerance = min(2*max(w.tolerance, minSilence), maxTolerance)
	case hungUp:
		if now.Sub(w.quietUntil) > maxTolerance {
			w.quietFor = 0
		}
		w.quietFor = min(2*w.quietFor+time.Millisecond, maxTolerance)
		w.quietUntil = now.Add(w.quietFor)
	default:
	}
}
