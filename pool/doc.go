// Package pool spreads requests over a set of nodes and keeps the failures of
// those nodes away from the caller.
//
// It owns what is known about each node (probes, breaker, counters), the choice
// among them, and the one failover loop, [Pool.Do], with its retry rules and its
// hold. It knows no protocol: the caller's attempt function talks to the node
// and reports a [Verdict]. It imports the standard library alone, so any Go
// program can use it without the gateway.
package pool
