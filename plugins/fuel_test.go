package plugins

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/poolgate/pool"
)

const goPlugin = "testdata/conformance/go"

func TestGoCollectsGarbageWithinItsFuel(t *testing.T) {
	for _, c := range []struct{ nodes, picks int }{{1000, 250}, {10, 5000}} {
		r := newRig(t)
		set, nodes, d := r.load(only(r.build(goPlugin))), someNodes(t, "node-", c.nodes), command("garbage")
		collections := 0
		for i := range c.picks {
			if d.pick(set, nodes) == undecided {
				t.Fatalf("pick %d of %d nodes: %s", i, c.nodes, set.Stats()["p"].LastFault)
			}
			if set.Instance("p").guest.collected {
				collections++
			}
		}
		if collections < 5 {
			t.Errorf("the collector ran in only %d picks of %d nodes", collections, c.nodes)
		}
	}
}

func TestGoCanCollectItsWholeHeapInOneCall(t *testing.T) {
	r := newRig(t)
	set := r.load(only(r.build(goPlugin)))
	if command("collect").pick(set, someNodes(t, "n", 3)) == undecided {
		t.Error(set.Stats()["p"].LastFault)
	}
}

func TestAGoPluginThatMisbehavesIsStopped(t *testing.T) {
	for do, cause := range map[string]string{
		"spin": "ran out of fuel", "sleep": "ran out of fuel", "recurse": "ran out of fuel",
		"hoard": "out of memory", "exit": "exited with code 3",
	} {
		r := newRig(t)
		set := r.load(only(r.build(goPlugin)))
		if got := command(do).pick(set, someNodes(t, "n", 3)); got != undecided {
			t.Errorf("%s picked %d", do, got)
		}
		wantText(t, set.Stats()["p"].LastFault, cause)
	}
}

func TestAGoPluginHasNoFilesSocketsOrEnvironment(t *testing.T) {
	r, d, path := newRig(t), command("reach out"), filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("text"), 0o644); err != nil {
		t.Fatal(err)
	}
	d.facts[header("X-File")] = path
	d.pick(r.load(only(r.build(goPlugin))), someNodes(t, "n", 1))
	d.wantSaid(t, "read=false accepted=false env=0 args=0")
}

func TestAGoPluginCanKeepANodesID(t *testing.T) {
	r := newRig(t)
	set := r.load(only(r.build(goPlugin)))
	for i := range 30 {
		d := command("keep ids")
		d.pick(set, someNodes(t, fmt.Sprint("config", i, "-"), 4))
		d.wantSaid(t, "config0-0")
	}
}

func TestAGoPluginWithAJSONConfigFitsAConfigMap(t *testing.T) {
	if size := len(gzipped(newRig(t).build(goPlugin))); size > 1<<20 {
		t.Errorf("gzipped it has %d bytes", size)
	}
}

func BenchmarkPick(b *testing.B) {
	for _, count := range []int{3, 1000} {
		b.Run(fmt.Sprint("go-p2c/nodes=", count), func(b *testing.B) {
			r := newRig(b)
			strategy := r.load(only(r.build("../examples/strategies/p2c"))).Strategy("p")
			req, nodes := &pool.Request{}, someNodes(b, "n", count)
			strategy.Pick(req, nodes) // the first writes the ids and labels
			b.ReportAllocs()
			for b.Loop() {
				if strategy.Pick(req, nodes) == undecided {
					b.Fatal("the plugin did not decide")
				}
			}
		})
	}
}
