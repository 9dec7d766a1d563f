// Package toolchaintest builds plugins for tests. It imports toolchain and wasm-sdk.
package toolchaintest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"example.com/poolgate/plugins/toolchain"
	wasmsdk "example.com/poolgate/wasm-sdk"
)

// Build returns the module for a plugin's folder. Without its toolchain the test
// is skipped, or in CI fails.
func Build(tb testing.TB, dir string) []byte {
	tb.Helper()
	out := filepath.Join(tb.TempDir(), "plugin.wasm")
	err := toolchain.Build(tb.Context(), dir, out)
	if _, missing := errors.AsType[*toolchain.MissingError](err); missing && os.Getenv("CI") == "" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
	module, err := os.ReadFile(out)
	if err != nil {
		tb.Fatal(err)
	}
	return module
}

// BuildC returns the module for some C code, which follows the SDK's header.
func BuildC(tb testing.TB, code string) []byte {
	tb.Helper()
	dir := tb.TempDir()
	header, err := wasmsdk.Sources.ReadFile("c/poolgate.h")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "plugin.c"), append(header, code...), 0o644)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return Build(tb, dir)
}
