package plugins

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/poolgate/pool"
)

// Each SDK has the same plugin under testdata/conformance. It does what the
// header X-Do says, and reports what it saw through a [dialogue].
func TestEachSDKKeepsTheABI(t *testing.T) {
	checks := []struct {
		name string
		run  func(*testing.T, *rig, Spec)
	}{
		{"picks", checkPicks}, {"nodes", checkNodes}, {"facts", checkFacts}, {"config", checkConfig},
		{"predicate", checkPredicate}, {"observe", checkObserve}, {"output", checkOutput}, {"allocations", checkAllocations},
	}
	for _, language := range []string{"go", "rust", "c"} {
		for _, check := range checks {
			t.Run(language+"/"+check.name, func(t *testing.T) {
				r := newRig(t)
				check.run(t, r, only(r.build("testdata/conformance/"+language)))
			})
		}
	}
}

func (d *dialogue) wantSaid(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(d.said, want) {
		t.Errorf("the plugin said %.300q, want %.300q", d.said, want)
	}
	d.said = nil
}

func checkPicks(t *testing.T, r *rig, spec Spec) {
	set, nodes := r.load(spec), someNodes(t, "n", 3)
	if last, none := command("").pick(set, nodes), command("fallback").pick(set, nodes); last != 2 || none != undecided {
		t.Errorf("picked %d and %d, want 2 and %d", last, none, undecided)
	}
	d, req := command("count"), retried()
	req.Facts = d
	set.Strategy("p").Pick(req, nodes)
	d.wantSaid(t, "pick 3 attempt 2") // globals last, and the trial call left no trace

	draw := func() (picks []int) {
		set.Instance("p").Seed(7)
		for range 30 {
			picks = append(picks, command("random").pick(set, nodes))
		}
		return picks
	}
	first := draw()
	if !slices.Equal(first, draw()) || !slices.Equal(slices.Compact(slices.Sorted(slices.Values(first))), []int{0, 1, 2}) {
		t.Errorf("seeded picks %v should repeat, and reach each node", first)
	}
	if stats := set.Stats()["p"]; stats.Faults != 0 || stats.Calls != 63 || stats.Memory == 0 || set.Instance("p").FuelUsed() == 0 {
		t.Errorf("stats: %+v", stats)
	}
}

func checkNodes(t *testing.T, r *rig, spec Spec) {
	set, d := r.load(spec), command("nodes")
	opts := pool.DefaultOptions()
	opts.Strategy, opts.Nodes = set.Strategy("p"), []pool.NodeSpec{{ID: "né", Weight: 7, Priority: -2}}
	p, err := pool.New("api", opts)
	if err != nil {
		t.Fatal(err)
	}
	leased, err := p.Do(t.Context(), &pool.Request{}, func(*pool.Attempt) pool.Verdict {
		return pool.Verdict{Status: 500, Outcome: pool.Failure}
	})
	if err != nil {
		t.Fatal(err)
	}
	d.pick(set, []*pool.Node{leased.Node})
	d.wantSaid(t, fmt.Sprintf("né zone= 7 -2 0 1 %d 10", leased.Node.Latency()))

	// Candidates shift, outgrow the buffer, and are replaced by reloads.
	few, many := someNodes(t, "a", 3), someNodes(t, "b", 200)
	rounds := [][]*pool.Node{few, few[1:], {few[2], few[0]}, many, few, many[100:], many}
	for i := range 12 {
		rounds = append(rounds, someNodes(t, strings.Repeat("c", 100+i), 20))
	}
	for _, nodes := range append(rounds, few) {
		var want []string
		for _, n := range nodes {
			want = append(want, fmt.Sprintf("%s zone=%s 100 0 0 %d %d 0", n.ID, n.Labels["zone"], n.InFlight(), n.Latency()))
		}
		d.pick(set, nodes)
		d.wantSaid(t, want...)
	}
}

func checkFacts(t *testing.T, r *rig, spec Spec) {
	d, nodes := command("facts"), someNodes(t, "n", 1)
	maps.Copy(d.facts, map[fact]string{
		{pool.FieldMethod, ""}: "PUT", {pool.FieldHost, ""}: "h", {pool.FieldPath, ""}: "/p", {pool.FieldQuery, ""}: "",
		{pool.FieldClientAddress, ""}: "::1", header("name"): "header", {pool.FieldCookie, "name"}: "cookie",
		{pool.FieldClaim, "name"}: "claim", {pool.FieldResponseHeader, "Name"}: "stale",
		header("X-Long"): strings.Repeat("x", 20_000),
	})
	d.pick(r.load(spec), nodes)
	d.wantSaid(t, "0=PUT", "1=h", "2=/p", "3=", "4=::1", "5=header", "7=claim")

	spec.Uses[0].AllowHeaders = []string{"cookie"}
	set := r.load(spec)
	d.pick(set, nodes)
	d.wantSaid(t, "0=PUT", "1=h", "2=/p", "3=", "4=::1", "5=header", "6=cookie", "7=claim")

	d.facts[header("X-Do")] = "long"
	d.pick(set, nodes)
	d.wantSaid(t, "20000")
}

func checkConfig(t *testing.T, r *rig, spec Spec) {
	spec.Uses[0].Config = []byte(`{"other": {"text": "no", "x": ["}", "\"", "\\"]}, "te\u0078t" : "a\u003c\"\u00e9\u20ac\ud83d\ude00é\n",
		"flag":true,"list":[1,-2.5e1,3],"nested":{"number":"0.25"}}`)
	d := command("config")
	d.pick(r.load(spec), someNodes(t, "n", 1))
	d.wantSaid(t, "a<\"é€😀é\n 1 -2500 25")

	spec.Uses[0].Config = []byte(`{"refuse": "share must be under 1"}`)
	_ = r.refuses(spec, `plugin "p": it refused its config: share must be under 1`)
}

func checkPredicate(t *testing.T, r *rig, spec Spec) {
	spec.Uses[0].Kind = Predicate
	predicate, node := r.load(spec).Predicate("p"), someNodes(t, "n", 1)[0]
	d := &dialogue{facts: map[fact]string{{pool.FieldResponseBody, ""}: strings.Repeat("overload", 3000)}}
	for status, want := range map[int]pool.Advice{
		500: {},
		501: {Decided: true, Next: pool.Stop},
		502: {Decided: true, Next: pool.AnotherNode, Delay: 1500 * time.Millisecond},
		503: {Decided: true, Next: pool.SameNode, Delay: 1500 * time.Millisecond},
	} {
		attempt := pool.Attempt{Number: 2, Node: node, Took: 42, Verdict: pool.Verdict{Sent: true, Status: status, Outcome: pool.Failure}}
		if got := predicate.ShouldRetry(&pool.Request{Facts: d}, &attempt); got != want {
			t.Errorf("for %d got %+v, want %+v", status, got, want)
		}
		d.wantSaid(t, fmt.Sprintf("attempt 2 on n0: %d 0 1 1 42", status), "body 16384 overload")
	}
	verdict := pool.Verdict{Err: errors.New("slow"), Class: pool.TimedOut, Outcome: pool.Neutral}
	predicate.ShouldRetry(&pool.Request{Facts: d}, &pool.Attempt{Number: 1, Node: node, Verdict: verdict})
	d.wantSaid(t, "attempt 1 on n0: 0 3 0 2 0", "body 0 ")
}

func checkObserve(t *testing.T, r *rig, spec Spec) {
	d := &dialogue{facts: map[fact]string{{pool.FieldResponseHeader, "X-Load"}: "0.7"}}
	attempt := pool.Attempt{Node: someNodes(t, "n", 2)[1], Verdict: pool.Verdict{Status: 200}}
	r.load(spec).Strategy("p").(pool.Observer).Observe(&pool.Request{Facts: d}, &attempt)
	d.wantSaid(t, "observed n1 200 0.7")
}

func checkOutput(t *testing.T, r *rig, spec Spec) {
	set, nodes, d := r.load(spec), someNodes(t, "n", 2), command("clock")
	before := time.Now().Unix()
	d.pick(set, nodes)
	if seen, _ := strconv.ParseInt(d.said[0], 10, 64); seen < before || seen > time.Now().Unix() {
		t.Errorf("the plugin's clock says %d at %d", seen, before)
	}
	command("log").pick(set, nodes)
	wantText(t, r.logged(), "plugin=p pool=api text=hello")

	if got := command("panic").pick(set, nodes); got != undecided {
		t.Errorf("a panic picked %d", got)
	}
	wantText(t, set.Stats()["p"].LastFault, "boom")
	waitUntil(t, "it is back", func() bool { return command("").pick(set, nodes) == 1 })
}

func checkAllocations(t *testing.T, r *rig, spec Spec) {
	set, nodes := r.load(spec), someNodes(t, "n", 3)
	strategy, req := set.Strategy("p"), &pool.Request{Facts: command("random")}
	if allocations := testing.AllocsPerRun(200, func() { strategy.Pick(req, nodes) }); allocations != 0 {
		t.Errorf("a pick with a look-up allocates %v times", allocations)
	}
}
