package stage

import (
	"container/heap"
	"context"
	"iter"
	"sync/atomic"
	"time"
)

// Clock is a [pool.Clock] that jumps from one event to the next. Its tasks are
// coroutines, so one runs at a time, in the same order on every run. The zero
// value is ready to use.
type Clock struct {
	elapsed   atomic.Int64 // a plugin that restarts reads it from another goroutine
	events    agenda
	scheduled uint64
	running   *task
	idle      []*task // kept, because a new coroutine has to grow its stack
}

type task struct {
	work   func()
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

// Now counts from a fixed date.
func (c *Clock) Now() time.Time { return time.Unix(1_800_000_000, 0).Add(c.Elapsed()) }

// Elapsed is the virtual time that has passed.
func (c *Clock) Elapsed() time.Duration { return time.Duration(c.elapsed.Load()) }

// Rewind sets the clock back to its start, between runs.
func (c *Clock) Rewind() { c.elapsed.Store(0) }

// Go starts a task, and returns when it first sleeps or ends.
func (c *Clock) Go(f func()) {
	if len(c.idle) == 0 {
		c.idle = append(c.idle, c.newTask())
	}
	t := c.idle[len(c.idle)-1]
	c.idle, t.work = c.idle[:len(c.idle)-1], f
	c.switchTo(t)
}

func (c *Clock) newTask() *task {
	t := &task{}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		t.yield = yield
		for wanted := true; wanted; wanted = yield(struct{}{}) {
			t.work()
			c.idle = append(c.idle, t)
		}
	})
	return t
}

func (c *Clock) switchTo(t *task) {
	caller := c.running
	c.running = t
	t.resume()
	c.running = caller
}

// Wait lets time pass for the task that calls it. Outside a task it moves the clock.
func (c *Clock) Wait(d time.Duration) {
	t := c.running
	if t == nil {
		c.elapsed.Add(int64(d))
		return
	}
	c.scheduled++
	heap.Push(&c.events, event{c.Elapsed() + d, c.scheduled, t})
	t.yield(struct{}{})
}

// Sleep is Wait. It takes no real time, so there is nothing for ctx to cut short.
func (c *Clock) Sleep(_ context.Context, d time.Duration) error {
	c.Wait(d)
	return nil
}

// Run returns when every task has ended.
func (c *Clock) Run() {
	for len(c.events) > 0 {
		next := heap.Pop(&c.events).(event)
		c.elapsed.Store(int64(next.at))
		c.switchTo(next.task)
	}
	for _, t := range c.idle {
		t.stop()
	}
	c.idle = nil
}

type event struct {
	at    time.Duration
	order uint64
	task  *task
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
