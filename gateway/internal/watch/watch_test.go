package watch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watched is a watcher whose calls are recorded as what path held at the time.
type watched struct {
	*Watcher
	t     *testing.T
	calls chan string
}

// watching polls so seldom that only the system's notifications can pass a test.
func watching(t *testing.T, path string) watched {
	t.Parallel()
	calls := make(chan string, 100)
	w := New(slog.New(slog.DiscardHandler), func() {
		data, _ := os.ReadFile(path) // a missing file is recorded as empty
		calls <- string(data)
	})
	w.poll = time.Hour
	return watched{w, t, calls}
}

func (w watched) start() {
	var running sync.WaitGroup
	running.Go(func() { w.Run(w.t.Context()) })
	w.t.Cleanup(running.Wait)
}

func (w watched) expect(want string) {
	w.t.Helper()
	select {
	case got := <-w.calls:
		if got != want {
			w.t.Fatalf("a call for %q, want %q", got, want)
		}
	case <-time.After(8 * time.Second):
		w.t.Fatalf("no call for %q", want)
	}
}

// expectNone has to let time pass: there is no event to wait for.
func (w watched) expectNone() {
	w.t.Helper()
	select {
	case got := <-w.calls:
		w.t.Fatalf("a call for %q", got)
	case <-time.After(5 * settleTime):
	}
}

func relink(t *testing.T, link, to string) {
	t.Helper()
	check(t, os.Symlink(to, link+".new"))
	check(t, os.Rename(link+".new", link))
}

func TestEveryWayOfSavingIsSeenAgainAndAgain(t *testing.T) {
	for name, save := range map[string]func(t *testing.T, path, text string){
		"in place": func(t *testing.T, path, text string) { write(t, path, text) },
		"by rename": func(t *testing.T, path, text string) {
			write(t, path+"~", text)
			check(t, os.Rename(path+"~", path))
		},
		"delete then create": func(t *testing.T, path, text string) {
			check(t, os.RemoveAll(path))
			write(t, path, text)
		},
		"same size and time": func(t *testing.T, path, text string) {
			write(t, path, text)
			check(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		},
		"folder made anew": func(t *testing.T, path, text string) {
			check(t, os.RemoveAll(filepath.Dir(path)))
			write(t, path, text)
		},
		"folder link swapped": func(t *testing.T, path, text string) {
			dir := filepath.Dir(path)
			write(t, filepath.Join(dir+text, filepath.Base(path)), text)
			relink(t, dir, dir+text)
		},
		"through a link": func(t *testing.T, path, text string) {
			write(t, filepath.Join(path, "../../elsewhere/file"), text)
			if text == "0" {
				check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				relink(t, path, "../elsewhere/file")
			}
		},
		"ConfigMap": func(t *testing.T, path, text string) {
			dir, base := filepath.Split(path)
			old, _ := os.Readlink(dir + "..data")
			write(t, filepath.Join(dir, "..v"+text, base), text)
			relink(t, dir+"..data", "..v"+text)
			if old == "" {
				relink(t, path, "..data/"+base)
			} else {
				check(t, os.RemoveAll(dir+old))
			}
		},
	} {
		for _, folder := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", folder=", folder), func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "dir", "a.wasm")
				w := watching(t, path)
				save(t, path, "0")
				if folder {
					w.Follow(nil, []string{filepath.Dir(path)})
				} else {
					w.Follow([]string{path}, nil)
				}
				w.start()
				for i := 1; i <= 3; i++ {
					save(t, path, strconv.Itoa(i))
					w.expect(strconv.Itoa(i))
				}
			})
		}
	}
}

func TestAPluginFolderCanAppearAndAPluginGo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "plugins.d", "p.wasm.gz")
	w := watching(t, path)
	w.Follow(nil, []string{filepath.Dir(path)})
	w.start()
	w.expectNone()
	write(t, path, "1")
	w.expect("1")
	check(t, os.Remove(path))
	w.expect("")
}

func TestAnEditRightAfterLoadingIsNotMissed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	w := watching(t, path)
	write(t, path, "edited")
	w.Follow([]string{path}, nil)
	w.MarkRead(path, sha256.Sum256([]byte("loaded")))
	w.start()
	w.expect("edited")
	w.Follow([]string{path}, nil)
	w.MarkRead(path, sha256.Sum256([]byte("edited")))
	w.expectNone()
}

func TestOtherFilesNeitherTriggerNorDelayAReport(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "gateway.yaml")
	w := watching(t, path)
	write(t, path, "0")
	w.Follow([]string{path}, []string{dir})
	w.start()

	var busy sync.WaitGroup
	t.Cleanup(busy.Wait)
	busy.Go(func() {
		for tick := time.Tick(2 * time.Millisecond); t.Context().Err() == nil; {
			if err := os.WriteFile(filepath.Join(dir, "gateway.log"), []byte((<-tick).String()), 0o600); err != nil {
				t.Error(err)
			}
		}
	})
	for _, name := range []string{".gateway.yaml.swp", "p.wasm~", ".#p.wasm", "p.wasm.tmp", "gateway.yaml"} {
		write(t, filepath.Join(dir, name), "0")
	}
	w.expectNone()
	write(t, path, "1")
	w.expect("1")
}

func TestALogBesideTheFileDoesNotWakeTheWatcherForEachLine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it is inotify that merges notifications")
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "gateway.yaml")
	write(t, path, "0")
	w := watching(t, path)
	notifier, err := fsnotify.NewWatcher()
	check(t, err)
	var taken atomic.Int64
	system, counted := notifier.Events, make(chan fsnotify.Event)
	notifier.Events, w.notifier = counted, func() (*fsnotify.Watcher, error) { return notifier, nil }
	go func() {
		for e := range system {
			select {
			case counted <- e:
				taken.Add(1)
			case <-t.Context().Done():
			}
		}
	}()
	w.Follow([]string{path}, nil)
	w.start()
	write(t, path, "1")
	w.expect("1")

	log, err := os.Create(filepath.Join(dir, "access.log"))
	check(t, err)
	defer log.Close()
	began, before := time.Now(), taken.Load()
	for range 300 {
		_, err := log.WriteString("a line\n")
		check(t, err)
		time.Sleep(200 * time.Microsecond)
	}
	if got, most := taken.Load()-before, 10+2*int64(time.Since(began)/noisePause); got > most {
		t.Errorf("the watcher took %d notifications, want at most %d", got, most)
	}
	write(t, path, "2")
	w.expect("2")
}

func TestAFileIsNotReportedWhileItsWriterPauses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says when a written file is closed")
	}
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	w := watching(t, path)
	w.Follow([]string{path}, nil)
	w.start()
	write(t, path, "0")
	w.expect("0")

	f, err := os.Create(path)
	check(t, err)
	for _, part := range []string{"half", " and half"} {
		_, err = f.WriteString(part)
		check(t, err)
		w.expectNone()
	}
	check(t, f.Close())
	w.expect("half and half")
}

func TestPollingTakesOverWithoutNotifications(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	w := watching(t, path)
	w.poll = settleTime
	w.notifier = func() (*fsnotify.Watcher, error) { return nil, errors.New("too many open files") }
	w.Follow([]string{path}, nil)
	w.start()
	for _, text := range []string{"1", "2"} {
		write(t, path, text)
		w.expect(text)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
