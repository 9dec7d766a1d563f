package gateway

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/poolgate/pool"
)

// summaryInterval is how often something that keeps happening is logged.
const summaryInterval = 10 * time.Second

// eventLog gives each change of state a line. Events that come with requests
// would flood the log in an outage, so after the first they are counted.
type eventLog struct {
	log *slog.Logger

	mu      sync.Mutex
	repeats map[repeatKey]*repeat
}

type repeatKey struct {
	kind         pool.EventType
	pool, plugin string
}

type repeat struct {
	count int
	last  pool.Event
}

func newEventLog(log *slog.Logger) *eventLog {
	return &eventLog{log: log, repeats: map[repeatKey]*repeat{}}
}

func (l *eventLog) write(e pool.Event) {
	switch e.Type {
	case pool.FailoverTriggered, pool.FailoverExhausted, pool.PluginFault:
		if l.isRepeat(e) {
			return
		}
	default:
	}
	l.line(e)
}

func (l *eventLog) isRepeat(e pool.Event) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := repeatKey{e.Type, e.Pool, e.Plugin}
	r, seen := l.repeats[key]
	if seen {
		r.count, r.last = r.count+1, e
	} else {
		l.repeats[key] = new(repeat)
	}
	return seen
}

func (l *eventLog) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-time.After(summaryInterval):
		case <-ctx.Done():
		}
		for _, r := range l.takeRepeats() {
			l.line(r.last, slog.Int("times", r.count))
		}
	}
}

func (l *eventLog) takeRepeats() (taken []repeat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, r := range l.repeats {
		if r.count == 0 {
			delete(l.repeats, key)
		} else {
			taken, r.count = append(taken, *r), 0
		}
	}
	return taken
}

func (l *eventLog) line(e pool.Event, more ...slog.Attr) {
	var attrs []slog.Attr
	for _, field := range [...][2]string{
		{"pool", e.Pool}, {"node", e.Node}, {"plugin", e.Plugin}, {"from", e.From}, {"to", e.To}, {"cause", e.Cause},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	l.log.LogAttrs(context.Background(), levelOf(e), string(e.Type), append(attrs, more...)...)
}

func levelOf(e pool.Event) slog.Level {
	switch e.Type {
	case pool.ConfigRejected, pool.ProbePathWrong:
		return slog.LevelError
	case pool.FailoverExhausted, pool.PluginFault, pool.HoldStarted, pool.NodeResting:
		return slog.LevelWarn
	default:
	}
	if e.To == pool.Unhealthy.String() || e.To == pool.Degraded.String() || e.To == pool.Open.String() {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}
