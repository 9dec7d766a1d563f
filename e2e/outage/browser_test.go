package outage

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/poolgate/e2e/rig"
	"example.com/poolgate/e2e/rig/browser"
)

const shop = `<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Shop</title><h1>Your order</h1><form><input id="name" placeholder="Name"></form>
<script src="/_gateway/banner.js"></script>`

// serveShop serves a page, under a strict content security policy, until stop is called.
func serveShop(t *testing.T, address string) (stop func()) {
	socket, err := net.Listen("tcp", address)
	rig.Must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'")
		_, _ = io.WriteString(w, shop)
	})}
	go func() { _ = server.Serve(socket) }()
	stop = func() { _ = server.Close() }
	t.Cleanup(stop)
	return stop
}

func TestABrowserSitsOutAnOutageOnAPhone(t *testing.T) {
	t.Parallel()
	address := rig.FreeAddress(t)
	stop := serveShop(t, address)
	g := rig.Start(t, fmt.Sprintf("routes: [{path: /*, pool: default}]\npools: {default: {nodes: [%q]}}", address))
	tab := browser.Open(t)
	tab.Do(chromedp.EmulateViewport(360, 640, chromedp.EmulateMobile, chromedp.EmulateScale(2)))
	const fits = `document.documentElement.scrollWidth <= 360`

	t.Log("the banner comes and goes, and the form keeps its text")
	tab.Do(chromedp.Navigate(g.URL+"/order"), chromedp.SendKeys("#name", "Ada Lov"))
	stop()
	tab.Await(`document.getElementById("gateway-banner")?.checkVisibility() && ` + fits)
	photograph(t, tab, "banner.png")
	tab.Do(chromedp.SendKeys("#name", "elace"))
	stop = serveShop(t, address)
	tab.Await(`!document.getElementById("gateway-banner") && document.getElementById("name").value === "Ada Lovelace"`)

	t.Log("the holding page gives way to the page that was asked for")
	stop()
	tab.Do(chromedp.Navigate(g.URL + "/order/caf%C3%A9?step=2#pay"))
	tab.Await(`document.querySelector("h1").textContent === "Back in a moment" && ` + fits)
	photograph(t, tab, "holding.png")
	serveShop(t, address)
	tab.Await(`document.title === "Shop" && location.href.endsWith("/order/caf%C3%A9?step=2#pay")`)
}

// photograph leaves a picture for go test -artifacts.
func photograph(t *testing.T, tab *browser.Tab, name string) {
	rig.WriteFile(t, t.ArtifactDir(), name, string(browser.Result(tab, chromedp.CaptureScreenshot())))
}
