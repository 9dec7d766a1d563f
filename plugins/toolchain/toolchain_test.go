package toolchain

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"example.com/poolgate/examples/strategies"
	wasmsdk "example.com/poolgate/wasm-sdk"
)

func folder(t *testing.T, sources fs.FS) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, sources); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheEmbeddedExampleBuildsOutsideTheCheckout(t *testing.T) {
	dir := folder(t, strategies.Source)
	if err := wasmsdk.WriteGoModule(dir); err != nil {
		t.Fatal(err)
	}
	out := filepath.Join(dir, "plugins.d", "p2c.wasm")
	if err := Build(t.Context(), filepath.Join(dir, "p2c"), out); err != nil {
		t.Fatal(err)
	}
	module, _ := os.ReadFile(out)
	files, _ := os.ReadDir(filepath.Dir(out))
	if !bytes.HasPrefix(module, []byte("\x00asm")) || !bytes.Contains(module, []byte("poolgate_abi_v1")) || len(files) != 1 {
		t.Errorf("it wrote %d bytes that are no plugin, or more than one file: %v", len(module), files)
	}
}

func TestAFailedBuildSaysWhyAndKeepsTheOldFile(t *testing.T) {
	dir := folder(t, fstest.MapFS{
		"go.mod":   {Data: []byte("module p\ngo 1.24\n")},
		"main.go":  {Data: []byte("package main\nfunc main() { missing() }\n")},
		"old.wasm": {Data: []byte("old")},
	})
	out := filepath.Join(dir, "old.wasm")
	err := Build(t.Context(), dir, out)
	if kept, _ := os.ReadFile(out); string(kept) != "old" || !strings.Contains(fmt.Sprint(err), "undefined: missing") {
		t.Errorf("the file has %q, and the error is %v", kept, err)
	}
}

func TestAMissingToolchainIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for source, program := range map[string]string{"main.go": "go", "Cargo.toml": "cargo", "plugin.c": "clang"} {
		dir := folder(t, fstest.MapFS{source: {}})
		err := Build(t.Context(), dir, filepath.Join(dir, "p.wasm"))
		if missing, ok := errors.AsType[*MissingError](err); !ok || missing.Program != program {
			t.Errorf("for %s got %v, want %s to be missing", source, err, program)
		}
	}
}

func TestAFolderWithNoSourceIsRefused(t *testing.T) {
	if language, err := Detect(folder(t, fstest.MapFS{"README.md": {}})); err == nil {
		t.Errorf("got %s", language)
	}
}
