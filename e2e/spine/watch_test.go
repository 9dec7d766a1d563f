package spine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/backend"
)

// A saver puts new content at dir/name, in one of the ways that tools do.
type saver func(t testing.TB, dir, name, content string)

var savers = map[string]saver{
	"in place":  func(t testing.TB, dir, name, content string) { rig.WriteFile(t, dir, name, content) },
	"by rename": rig.Replace,
	"by delete and create": func(t testing.TB, dir, name, content string) {
		rig.Must(t, os.RemoveAll(filepath.Join(dir, name)))
		rig.WriteFile(t, dir, name, content)
	},
	"as a ConfigMap": saveAsConfigMap,
}

// saveAsConfigMap does as the kubelet: name links into ..data, which is a link
// to a folder, and only that second link is swapped.
func saveAsConfigMap(t testing.TB, dir, name, content string) {
	dir, name = filepath.Split(filepath.Join(dir, name))
	data, version := filepath.Join(dir, "..data"), fmt.Sprint("..", time.Now().UnixNano())
	old, notYet := os.Readlink(data)
	rig.WriteFile(t, dir, filepath.Join(version, name), content)
	rig.Must(t, os.Symlink(version, data+"_tmp"))
	rig.Must(t, os.Rename(data+"_tmp", data))
	if notYet != nil {
		rig.Must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	} else {
		rig.Must(t, os.RemoveAll(filepath.Join(dir, old)))
	}
}

func steadyLoad(t *testing.T, g *rig.Gateway) (*backend.Client, *backend.Load) {
	client := backend.NewClient(t, g.URL)
	return client, client.Load(2*time.Millisecond, 16, backend.Mixed)
}

func TestEveryWayOfSavingTheConfigTakesEffectUnderLoad(t *testing.T) {
	nodes := backend.StartMany(t, "a", "b", "c")
	for way, save := range savers {
		t.Run(way, func(t *testing.T) {
			dir := t.TempDir()
			save(t, dir, "gateway.yaml", rig.FreePorts+backend.Config(nodes))
			client, load := steadyLoad(t, rig.Launch(t, rig.Command(t, dir)))
			for i, node := range nodes {
				save(t, dir, "gateway.yaml", rig.FreePorts+backend.Config(nodes[i:i+1]))
				load.AwaitServedBy(20, node.Name)
			}
			load.Stop()
			client.Audit(nodes, nil)
		})
	}
}

func TestABadEditLeavesTheGatewayAsItWas(t *testing.T) {
	nodes := backend.StartMany(t, "a", "b")
	toB := rig.FreePorts + backend.Config(nodes[1:])
	g := backend.Front(t, backend.Config(nodes[:1]))
	rig.WriteFile(t, g.Dir, "plugins.d/broken.wasm", "\x00asm")
	g.AwaitOutput("config_applied")
	generation := g.Status().Config.Generation
	client, load := steadyLoad(t, g)

	for _, edit := range []struct{ config, cause string }{
		{toB + "    stratgy: latency\n", "stratgy"},
		{toB[:strings.Index(toB, "pools:")], "default"},
		{"", "empty"},
		{toB + "    strategy: broken\n", "broken"},
		{strings.Replace(toB, "127.0.0.1:0", nodes[0].Address, 1), nodes[0].Address},
	} {
		rig.WriteFile(t, g.Dir, "gateway.yaml", edit.config)
		rig.Eventually(t, "the status blames "+edit.cause, func() bool { return strings.Contains(g.Status().Config.LastError, edit.cause) })
		load.AwaitServedBy(20, "a")
	}
	g.AwaitOutput("config_rejected")
	if now := g.Status().Config.Generation; now != generation {
		t.Errorf("the generation went from %d to %d", generation, now)
	}

	rig.WriteFile(t, g.Dir, "gateway.yaml", toB)
	load.AwaitServedBy(20, "b")
	rig.Eventually(t, "the error is cleared", func() bool { return g.Status().Config.LastError == "" })
	load.Stop()
	client.Audit(nodes, nil)
}

func TestAHalfWrittenConfigIsNotApplied(t *testing.T) {
	nodes := backend.StartMany(t, "a", "b")
	pools := fmt.Sprintf("pools:\n  default: {%s}\n  other: {%s}\n", backend.List(nodes[0]), backend.List(nodes[1]))
	// The first half is a valid config, with no route for the load.
	firstHalf := pools + "routes:\n  - {path: /other, pool: other}\n"
	g := rig.Start(t, firstHalf+"  - {path: /*, pool: default}\n")
	client, load := steadyLoad(t, g)

	file, err := os.Create(filepath.Join(g.Dir, "gateway.yaml"))
	rig.Must(t, err)
	_, err = file.WriteString(rig.FreePorts + firstHalf)
	rig.Must(t, err)
	load.AwaitMore(200)
	_, err = file.WriteString("  - {path: /*, pool: other}\n")
	rig.Must(t, err)
	rig.Must(t, file.Close())

	load.AwaitServedBy(20, "b")
	load.Stop()
	client.Audit(nodes, nil)
}

func TestSIGHUPReloads(t *testing.T) {
	nodes := backend.StartMany(t, "a")
	g := backend.Front(t, backend.Config(nodes))
	client, load := steadyLoad(t, g)
	for generation := 2; generation <= 4; generation++ {
		g.Signal(syscall.SIGHUP)
		rig.Eventually(t, "the config is read again", func() bool { return g.Status().Config.Generation == generation })
		load.AwaitMore(10)
	}
	g.AwaitOutput("SIGHUP: no change")
	load.Stop()
	client.Audit(nodes, nil)
}
