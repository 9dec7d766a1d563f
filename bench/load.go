//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const cpuPerRequest = "CPU µs/request"

var errNoResponse = errors.New("no request was answered")

// A load is steady traffic from wrk or h2load.
type load struct {
	path        string
	want        string // the response's body; empty means smallBody
	post        int    // the size of a POST's body; 0 means GET
	chunk       int    // the size of its chunks; 0 means that it has a length
	headers     []string
	connections int // 0 means 64
	streams     int // for each connection, over HTTP/2; 0 means HTTP/1.1
	// pause is how long a wrk client waits, on average, before each request.
	pause time.Duration
	// ramp is extra time for opening many connections. CPU and throughput leave it out,
	// by counting requests at the backend, so it needs goBackend.
	ramp      time.Duration
	goBackend bool // the response is one that nginx can't give
	// echoes makes the load messages on WebSockets, from bench itself.
	echoes bool
	tokens func() (signedTokens, error)

	// For the rows of routeRows.
	isFeature        bool
	coding, location string // that the response must have
	keepsCookie      bool
	// transport changes how connections are made. The load then comes from bench itself.
	transport func(*rig, *http.Transport)
}

// totals are what a load tool reports.
type totals struct {
	requests, errors, bytes int
	elapsed                 time.Duration
	p50, p99                float64 // in µs
}

func (l *load) tool() string {
	if l.streams > 0 {
		return "h2load"
	}
	return "wrk"
}

func (l *load) body() string { return cmp.Or(l.want, smallBody()) }

func (l *load) allHeaders(r *rig) []string {
	return slices.Concat([]string{
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
		"Accept: application/json, text/plain, */*",
		"Accept-Language: en-GB,en;q=0.9",
		"Accept-Encoding: " + cmp.Or(l.coding, "gzip, deflate, br"),
		"Referer: https://app.example.com/orders",
	}, l.headers, r.headers)
}

// prepare starts the origin and the proxy, and warms both up.
func (l *load) prepare(ctx context.Context, r *rig) (err error) {
	if l.isFeature || l.transport != nil {
		r.featureLoad = l
	}
	if l.tokens != nil {
		if err := r.useTokens(l.tokens); err != nil {
			return err
		}
	}
	if l.goBackend {
		err = r.addBackends(1)
	} else {
		err = r.startOrigin(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.start(ctx, 0); err != nil {
		return err
	}
	// On a slow machine a cold proxy may spend all of this on handshakes.
	if _, err := l.drive(ctx, r, 500*time.Millisecond); !errors.Is(err, errNoResponse) {
		return err
	}
	return nil
}

func (l *load) measure(ctx context.Context, r *rig) (figures, error) {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	watched := background(func() error {
		if !r.dashboard {
			return nil
		}
		return r.watchDashboard(watching)
	})
	var t totals
	before := r.sample()
	driven := background(func() (err error) {
		t, err = l.drive(ctx, r, r.duration)
		return err
	})
	var err error
	var after sample
	if l.ramp > 0 {
		sleep(ctx, l.ramp)
		before = r.sample()
		sleep(ctx, r.duration)
		after = r.sample()
		err = driven()
		t.requests, t.elapsed = int(after.answered-before.answered), r.duration
	} else {
		err = driven()
		after = r.sample()
	}
	stop()
	if err := cmp.Or(err, watched(), t.check(0)); err != nil {
		return nil, err
	}
	if err := errors.Join(l.compareResponse(ctx, r), r.checkPlugin(ctx)); err != nil {
		return nil, err
	}
	if r.setup.AccessLog {
		if err := r.checkAccessLog(ctx, t.requests); err != nil {
			return nil, err
		}
	}
	measured := figures{
		{cpuPerRequest, float64((after.cpu - before.cpu).Microseconds()) / float64(t.requests)},
		{"requests/s", float64(t.requests) / t.elapsed.Seconds()},
		{"p50 ms", t.p50 / 1000},
		{"p99 ms", t.p99 / 1000},
		{"memory MB", after.memory},
	}
	if l.coding != "" {
		measured = append(measured, figure{"bytes/response", float64(t.bytes / t.requests)})
	}
	return measured, nil
}

// A sample is the proxy's usage, and how many requests its Go backends have answered.
type sample struct {
	usage
	answered int64
}

func (r *rig) sample() sample {
	s := sample{usage: r.proxy.usage()}
	for _, b := range r.backends {
		s.answered += b.answered.Load()
	}
	return s
}

// compareResponse checks one response byte for byte, which the load tools don't.
func (l *load) compareResponse(ctx context.Context, r *rig) error {
	req := newRequest(ctx, http.MethodGet, r.url(l.path), strings.Repeat("x", l.post))
	if l.post > 0 {
		req.Method = http.MethodPost
	}
	for _, header := range l.allHeaders(r) {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	got, err := r.fetch(req)
	return l.checkResponse(r, got, err)
}

// saveProfile takes a round of its own, so that profiling slows no figure.
func (l *load) saveProfile(ctx context.Context, r *rig, name string) error {
	seconds := max(5, int(r.duration.Seconds()))
	loaded := background(func() error {
		_, err := l.drive(ctx, r, time.Duration(seconds)*time.Second)
		return err
	})
	profile, err := r.admin(ctx, http.MethodGet, fmt.Sprintf("/debug/pprof/profile?seconds=%d", seconds))
	if err := errors.Join(err, loaded()); err != nil {
		return err
	}
	return save(filepath.Join(r.profile, name), []byte(profile))
}

// drive runs the load tool for d. Any failed request is an error.
func (l *load) drive(ctx context.Context, r *rig, d time.Duration) (totals, error) {
	if l.transport != nil || l.echoes {
		return l.runClients(ctx, r, d)
	}
	path, err := r.bench.program(l.tool())
	if err != nil {
		return totals{}, err
	}
	argv := []string{path, "-t1", "-c", strconv.Itoa(cmp.Or(l.connections, 64)), r.url(l.path)}
	for _, header := range l.allHeaders(r) {
		argv = append(argv, "-H", header)
	}
	run := l.runWrk
	if l.streams > 0 {
		run = l.runH2load
	}
	t, err := run(ctx, r, argv, l.ramp+d)
	if err != nil || l.coding != "" || l.location != "" {
		return t, cmp.Or(err, t.check(0))
	}
	return t, t.check(len(l.body()))
}

func (t totals) check(bodySize int) error {
	switch {
	case t.errors > 0:
		return fmt.Errorf("%d errors beside %d responses", t.errors, t.requests)
	case t.requests == 0:
		return errNoResponse
	case t.bytes < t.requests*bodySize:
		return fmt.Errorf("responses had %d bytes on average, for a body of %d", t.bytes/t.requests, bodySize)
	}
	return nil
}

// runTool returns a load tool's output, once it has ended or been interrupted after limit.
func (r *rig) runTool(ctx context.Context, limit time.Duration, argv ...string) (string, error) {
	p, err := spawn(r.setup.Dir, r.loadCore, argv...)
	if err != nil {
		return "", err
	}
	defer p.kill()
	interrupt := time.AfterFunc(limit, func() { _ = p.cmd.Process.Signal(os.Interrupt) })
	defer interrupt.Stop()
	select {
	case <-p.exited:
		return p.output(), nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// runWrk ends wrk by a signal, because its -d takes only whole seconds.
func (l *load) runWrk(ctx context.Context, r *rig, argv []string, d time.Duration) (t totals, err error) {
	if err := render("wrk.lua", r.setup); err != nil {
		return t, err
	}
	out, err := r.runTool(ctx, d, append(argv, "-d", strconv.Itoa(int(d.Seconds())+2), "--timeout", "10",
		"-s", "wrk.lua", "--", strconv.Itoa(l.post), strconv.Itoa(r.setup.Routes), strconv.Itoa(l.chunk), fmt.Sprint(l.pause.Milliseconds()))...)
	if err != nil {
		return t, err
	}
	_, line, _ := strings.Cut(out, "\ntotals ")
	var micros int64
	if _, err := fmt.Sscan(line, &t.requests, &t.errors, &t.bytes, &micros, &t.p50, &t.p99); err != nil {
		return t, fmt.Errorf("wrk gave no totals: %s", out)
	}
	t.elapsed = time.Duration(micros) * time.Microsecond
	return t, nil
}

func (l *load) runH2load(ctx context.Context, r *rig, argv []string, d time.Duration) (t totals, err error) {
	file := filepath.Join(r.setup.Dir, "h2load.tsv")
	defer os.Remove(file) // h2load appends
	if l.post > 0 {
		body := filepath.Join(r.setup.Dir, "body")
		if err := save(body, []byte(strings.Repeat("x", l.post))); err != nil {
			return t, err
		}
		argv = append(argv, "--data", body)
	}
	out, err := r.runTool(ctx, d+10*time.Second, append(argv, "-m", strconv.Itoa(l.streams),
		"-D", fmt.Sprint(d.Milliseconds(), "ms"), "--log-file", file)...)
	if err != nil {
		return t, err
	}
	m := regexp.MustCompile(`(?s)protocol: h2\n.* (\d+) succeeded, (\d+) failed.*\((\d+)\) data`).FindStringSubmatch(out)
	if m == nil {
		return t, fmt.Errorf("h2load gave no totals for HTTP/2: %s", out)
	}
	if _, err := fmt.Sscan(strings.Join(m[1:], " "), &t.requests, &t.errors, &t.bytes); err != nil {
		return t, err
	}
	log, err := os.ReadFile(file)
	if err != nil {
		return t, err
	}
	var latencies []float64
	for line := range strings.Lines(string(log)) {
		took, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, '\t')+1:]), 64)
		if err != nil {
			return t, fmt.Errorf("h2load's log: %w", err)
		}
		latencies = append(latencies, took)
	}
	t.elapsed, t.p50, t.p99 = d, quantile(latencies, 0.5), quantile(latencies, 0.99)
	return t, nil
}

// background starts f, and returns a function that waits for its error.
func background(f func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return func() error { return <-done }
}
