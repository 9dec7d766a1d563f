package plugins

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func loadCached(t *testing.T, cache string, module []byte) (logged string) {
	t.Helper()
	r, spec := newRig(t), only(module)
	spec.Cache = cache
	set := r.load(spec)
	defer set.Close()
	if got := command("").pick(set, someNodes(t, "n", 1)); got != 0 {
		t.Errorf("picked %d", got)
	}
	return r.logged()
}

func cachedFiles(cache string) []string {
	files, _ := filepath.Glob(filepath.Join(cache, "compiled", "*", "*", "*"))
	return files
}

func TestARestartUsesTheCacheAndSurvivesItsDamage(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "new")
	loadCached(t, cache, version(0))
	path := cachedFiles(cache)[0]
	before, _ := os.Stat(path)
	loadCached(t, cache, version(0))
	if after, _ := os.Stat(path); !os.SameFile(before, after) {
		t.Error("it was compiled again")
	}

	if err := os.Truncate(path, before.Size()/2); err != nil {
		t.Fatal(err)
	}
	wantText(t, loadCached(t, cache, version(0)), "without the cache")
	if logged := loadCached(t, cache, version(0)); logged != "" || len(cachedFiles(cache)) != 1 {
		t.Errorf("the cache was not repaired: %s", logged)
	}
}

func TestTheCacheIsBoundedAndRemovesOnlyItsOwn(t *testing.T) {
	cache := t.TempDir()
	foreign := filepath.Join(cache, "compiled", "notes")
	if err := os.MkdirAll(foreign, 0o700); err != nil {
		t.Fatal(err)
	}
	for n := range maxCachedPlugins + 5 {
		loadCached(t, cache, version(n))
	}
	if _, err := os.Stat(foreign); err != nil || len(cachedFiles(cache)) != maxCachedPlugins {
		t.Errorf("%d entries, and %v", len(cachedFiles(cache)), err)
	}
}

func TestAnUnusableCacheDoesNotStopAStart(t *testing.T) {
	notAFolder := filepath.Join(folderWith(t, map[string][]byte{"file": nil}), "file")
	wantText(t, loadCached(t, notAFolder, version(0)), "without the cache")
}

func TestACacheThatOthersCanWriteToIsNotUsed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	cache := t.TempDir()
	loadCached(t, cache, version(0))
	if err := os.Chmod(filepath.Join(cache, "compiled"), 0o777); err != nil {
		t.Fatal(err)
	}
	wantText(t, loadCached(t, cache, version(1)), "no other can write")
	if files := cachedFiles(cache); len(files) != 1 {
		t.Errorf("it has %v", files)
	}
}
