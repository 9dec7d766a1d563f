// Package gateway puts the parts together. It compiles a config into an
// immutable snapshot, swaps snapshots whole or not at all, and owns the
// listeners and the life of the process.
//
// It may import any package of the project. cmd and demo import it.
package gateway
