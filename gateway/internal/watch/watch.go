// Package watch reports changes to the content of files and of plugin folders,
// however they are saved. It imports nothing else of the gateway.
package watch

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settleTime is how long content must stay the same to count as saved.
	settleTime = 60 * time.Millisecond
	// missingTime replaces it for a file that is missing or empty, as it often is
	// in the middle of a save.
	missingTime = time.Second
	// pollInterval is the time between scans when no notification comes. Polling
	// never stops, because network file systems send none.
	pollInterval = time.Second
	// noisePause lets the system merge the notifications for another file that is written
	// all the time, such as a log beside the config. Each would cost a wake-up.
	noisePause = 20 * time.Millisecond
)

// Watcher reports changes to the content of a set of files.
//
// A notification from the system only triggers a scan. Each scan resolves every
// path again and watches the folders on the way, so no way of saving can leave
// it watching something that no longer matters.
type Watcher struct {
	log     *slog.Logger
	changed func()
	wake    chan struct{}
	// Tests replace these two.
	poll     time.Duration
	notifier func() (*fsnotify.Watcher, error)

	mu sync.Mutex
	// known is the content that was last reported or read.
	known map[target]content
}

// New returns a watcher that calls changed, from Run's goroutine, once
// content has changed and stopped changing.
func New(log *slog.Logger, changed func()) *Watcher {
	return &Watcher{log: log, changed: changed, wake: make(chan struct{}, 1), poll: pollInterval, notifier: fsnotify.NewWatcher, known: map[target]content{}}
}

// Follow watches these files, plugin folders and patterns, and nothing else. For those
// that were not watched before, changes count from this call. So call it before
// reading them, and no edit is missed, whenever Run starts.
func (w *Watcher) Follow(files, pluginFolders []string, patterns ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := map[target]content{}
	add := func(paths []string, t target) {
		for _, path := range paths {
			if abs, err := filepath.Abs(path); err == nil {
				path = abs
			}
			t.path = path
			if known[t] = w.known[t]; known[t] == nil {
				known[t] = newFileScan(nil).scan(t)
			}
		}
	}
	add(files, target{})
	add(pluginFolders, target{folder: true})
	add(patterns, target{pattern: true})
	w.known = known
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Add also watches the files that match an absolute pattern, until a call of
// [Watcher.Follow] leaves it out.
func (w *Watcher) Add(pattern string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := (target{path: pattern, pattern: true}); w.known[t] == nil {
		w.known[t] = newFileScan(nil).scan(t)
	}
}

// MarkRead gives the SHA-256 that a followed file, named by its absolute path,
// had when the caller read it. Any other content is then reported as a change.
// It is for a file that had to be read before [Watcher.Follow] could be called.
func (w *Watcher) MarkRead(path string, sum [sha256.Size]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t := (target{path: path}); w.known[t] != nil && !isStream(path) {
		w.known[t] = content{path: sum}
	}
}

func (w *Watcher) targets() []target {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.known))
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	notifications := openNotifications(w.log, w.notifier)
	defer notifications.close()

	timer := time.NewTimer(0)
	defer timer.Stop()
	last, steadySince := newFileScan(nil), time.Now()
	// A notification does not delay a scan that is due, so a flood cannot prevent scans.
	due, notified := true, false
	var previous fsnotify.Event
	scanNow := func() {
		if !due {
			due = true
			timer.Reset(0)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
			scanNow()
		case e := <-notifications.events:
			if last.concerns(filepath.Clean(e.Name)) {
				notified = true
				scanNow()
			} else if e == previous { // a backlog has no repeats, so this holds up none
				time.Sleep(noisePause)
			}
			previous = e
		case <-notifications.errors: // notifications were lost
			notified = true
			scanNow()
		case <-timer.C:
			now := newFileScan(last)
			if notified {
				now = newFileScan(nil)
			}
			for _, t := range w.targets() {
				now.scan(t)
			}
			moved := notifications.follow(now.folders)
			if !now.sameFiles(last) {
				steadySince = time.Now()
			}
			writing := notifications.writers.any(now.files)
			pending := w.report(now, time.Since(steadySince), writing)

			// What changed before a new watch began has sent no notification.
			last, due, notified = now, pending || moved || notified, false
			if due {
				timer.Reset(settleTime)
			} else {
				timer.Reset(w.poll)
			}
		}
	}
}

// report calls changed if s shows a change that has settled. It returns true if
// a change has yet to settle.
func (w *Watcher) report(s *fileScan, steady time.Duration, writing bool) (pending bool) {
	w.mu.Lock()
	changed, wait := false, settleTime
	for t, known := range w.known {
		now, scanned := s.contents[t]
		if !scanned || maps.Equal(known, now) {
			continue
		}
		changed = true
		if now.lostFileOf(known) {
			wait = missingTime
		}
	}
	settled := changed && steady >= wait && !writing
	if settled {
		for t, now := range s.contents {
			if w.known[t] != nil {
				w.known[t] = now
			}
		}
	}
	w.mu.Unlock()
	if settled {
		w.changed()
	}
	return changed && !settled
}
