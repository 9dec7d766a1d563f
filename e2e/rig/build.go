package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Build compiles the command in a folder of the checkout into bin/, and returns its path.
func Build(folder string) (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	// The go command leaves an output alone that is up to date.
	path := filepath.Join(dir, "bin", filepath.Base(folder))
	build := exec.Command("go", "build", "-o", path, ".")
	build.Dir = filepath.Join(dir, folder)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", folder, err, out)
	}
	return path, nil
}

// Strategy builds a Go plugin from the body of its pick(req, nodes) function,
// and returns the module.
func Strategy(t testing.TB, body string) string {
	t.Helper()
	dir := t.TempDir()
	source := WriteFile(t, dir, "main.go", `package main
import "example.com/poolgate/wasm-sdk/go/poolgate"
func init() { poolgate.Strategy(pick) }
func main() {}
func pick(req *poolgate.Request, nodes []poolgate.Node) int {`+body+"}\n")
	path := filepath.Join(dir, "plugin.wasm")
	build := exec.Command("go", "build", "-trimpath", "-buildmode=c-shared", "-o", path, source)
	build.Dir, build.Env = Root(t), append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building a plugin: %v\n%s", err, out)
	}
	module, err := os.ReadFile(path)
	Must(t, err)
	return string(module)
}
