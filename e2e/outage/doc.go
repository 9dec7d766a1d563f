// Package outage tests, on the built gateway, what callers see while a backend
// or the gateway itself restarts, hangs or runs out of something.
package outage
