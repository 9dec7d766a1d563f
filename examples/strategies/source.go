// Package strategies carries the source of the example that `gateway demo`
// builds. The examples themselves are in the folders below it.
package strategies

import "embed"

// Source holds the folder p2c. It builds below a folder that
// wasmsdk.WriteGoModule has prepared.
//
//go:embed p2c/main.go
var Source embed.FS
