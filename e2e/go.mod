module example.com/poolgate/e2e

go 1.26.0

require (
	github.com/coder/websocket v1.8.17 // indirect
	github.com/mccutchen/go-httpbin/v2 v2.26.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)
