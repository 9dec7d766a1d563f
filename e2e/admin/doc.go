// Package admin tests what operators use, on the built gateway: the dashboard in
// a browser, the commands, the metrics, the logs and the configs in the docs.
package admin
