package config

import (
	"context"
	"log/slog"
)

// Watcher reports changes to the content of a config's files.
type Watcher struct{}

// NewWatcher returns a watcher that calls changed, from Run's goroutine, once
// content has changed and stopped changing.
func NewWatcher(log *slog.Logger, changed func()) *Watcher { return &Watcher{} }

// Watch replaces the set of files and plugin folders.
func (w *Watcher) Watch(files, folders []string) {}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {}
