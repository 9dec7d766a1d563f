package admin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/browser"
)

// markup is a node's id that a careless page or URL would take for syntax.
const markup = `<img src=x onerror=alert(1)> é?#%`

type page struct{ *browser.Tab }

func (p page) sees(selector string, texts ...string) {
	for _, text := range texts {
		p.Await(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, text))
	}
}

// press works a control by keyboard.
func (p page) press(selector string) {
	p.Await(fmt.Sprintf("(document.querySelector(%q).focus(), document.activeElement.matches(%[1]q))", selector))
	p.Do(chromedp.KeyEvent(kb.Enter))
}

func (p page) write(selector, text string) {
	p.Await(fmt.Sprintf("(document.querySelector(%q).select(), document.querySelector(%[1]q).focus(), document.activeElement.matches(%[1]q))", selector))
	p.Do(chromedp.KeyEvent(text))
}

// The parts share a browser, which is slow to start.
func TestDashboard(t *testing.T) {
	p := page{browser.Open(t)}
	followAnIncident(t, p)
	findOneNodeInAThousandWithAToken(t, p)
}

func followAnIncident(t *testing.T, p page) {
	first, second := startNode(t), startNode(t)
	// Probes are rare, so that it is a request that finds the node gone.
	config := fmt.Sprintf(`routes: [{path: /*}]
pools:
  default:
    strategy: ordered
    health: {live: {interval: 1h}}
    nodes: [{id: first, url: %q}, {id: %q, url: %q}]
`, first.URL, markup, second.URL)
	g := rig.Start(t, config)
	p.Do(chromedp.Navigate(g.AdminURL))
	p.sees(".verdict", "All 2 nodes are up")

	first.Close()
	if status := send(t, http.MethodGet, g.URL+"/orders?card=hunter2", "", "X-Request-Id: order-17"); status != http.StatusOK {
		t.Fatalf("the retried request got %d", status)
	}
	p.sees("tbody[data-node=first]", "down", "connection refused")
	p.sees("#timeline", "Retried: first → "+markup)

	send(t, http.MethodPost, g.URL+"/busy", "")
	p.sees("#requests", "POST /busy", "not safe to repeat")
	p.write("#requests input", "order-17")
	p.Await(`document.querySelectorAll("#requests li").length === 1`)
	p.press("#requests .summary")
	p.sees("#requests .detail", "1. first: ", "connection refused", "picked by ordered", "retried by the built-in rule", "2. "+markup+": status 200")

	p.press("tbody.good button")
	p.sees("#confirm[open]", "Drain "+markup, "No other node")
	p.press("#confirm .primary")
	p.sees("tbody.paused", "draining", "drained by an operator")
	if !g.Node("default", markup).Draining {
		t.Error("the gateway has not drained the node")
	}
	p.Await(`document.activeElement.textContent === "Enable"`)
	p.press("tbody.paused button")
	p.sees("tbody.good", markup)

	rig.Replace(t, g.Dir, "gateway.yaml", rig.FreePorts+strings.Replace(config, "strategy", "stratgy", 1))
	p.sees("#rejected", "gateway.yaml:6", `did you mean "strategy"`)
	g.Reconfigure(config + "    slow_start: 7s\n")
	p.sees("#config", "slow_start changed from 0s to 7s")
	p.Await(`!document.querySelector("#rejected")`)

	if browser.Result(p.Tab, chromedp.Evaluate[bool](`document.images.length > 1 || document.body.innerHTML.includes("hunter2")`)) {
		t.Error("an id became markup, or a query is on the page")
	}
	rig.Must(t, g.Cmd.Process.Kill())
	p.sees("#lost", "lost the gateway")
}

func findOneNodeInAThousandWithAToken(t *testing.T, p page) {
	var config strings.Builder
	config.WriteString("listen: 127.0.0.1:0\nadmin: {address: '127.0.0.1:0', token: sésame}\n" +
		"routes: [{path: /*}]\npools:\n  default:\n    health: off\n    nodes:\n")
	url := startNode(t).URL
	for i := range 1000 {
		fmt.Fprintf(&config, "      - {id: n%d, url: %q}\n", i, url)
	}
	dir := t.TempDir()
	rig.WriteFile(t, dir, "gateway.yaml", config.String())
	g := rig.Launch(t, rig.Command(t, dir))

	p.Do(chromedp.Navigate(g.AdminURL))
	p.write("#sign-in[open] input", "wrong"+kb.Enter)
	p.sees("#sign-in[open]", "not accepted")
	p.write("#sign-in[open] input", "sésame"+kb.Enter)
	p.sees(".verdict", "All 1,000 nodes are up")

	g.Operate("drain", "default", "n777")
	p.sees("tbody", "n777", "draining") // the first row
	p.sees("#timeline", "n777 is draining")
	p.write("#pools input", "n912")
	p.sees("tbody", "n912")

	// The request under the keyboard stays, though a page of newer ones has come.
	send(t, http.MethodPost, g.URL+"/busy", "")
	p.sees("#requests", "POST /busy")
	p.write("#requests input", kb.Tab)
	p.Await(`(window.chosen = document.activeElement).matches(".summary")`)
	for i := range 20 {
		send(t, http.MethodPatch, g.URL+"/busy", "")
		send(t, http.MethodPost, fmt.Sprintf("%s/api/pools/default/nodes/n%d/drain", g.AdminURL, i), "", "Authorization: Bearer sésame")
	}
	p.sees("#timeline", "n19 is draining", "more nodes")
	p.sees(".verdict", "979 of")
	p.sees("#requests", "Paused while you choose")
	p.Await(`document.activeElement === window.chosen`)
	p.write("#requests input", "")
	p.sees("#requests", "PATCH /busy")
}
