//go:build !unix

package plugins

import "context"

// checkPrivate has no modes to go by. A folder inherits its parent's access
// list, which for the user's cache folder is private.
func checkPrivate(string) error { return nil }

// reserveMemory leaves a guest's memory to wazero and the collector.
func reserveMemory(ctx context.Context, _ int64) (_ context.Context, free func(), err error) {
	return ctx, func() {}, nil
}
