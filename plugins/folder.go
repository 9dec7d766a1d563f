package plugins

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxFileSize limits a module, both as a file and unpacked.
const MaxFileSize = 32 << 20

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxFileSize>>20)

// file is a plugin as it is stored.
type file struct {
	data   []byte
	sha256 string
}

func newFile(data []byte) file {
	sum := sha256.Sum256(data)
	return file{data: data, sha256: hex.EncodeToString(sum[:])}
}

// module unpacks the file if it is gzipped.
func (f file) module() ([]byte, error) {
	if len(f.data) > MaxFileSize {
		return nil, errTooLarge
	}
	if !bytes.HasPrefix(f.data, []byte("\x1f\x8b")) {
		return f.data, nil
	}
	var module []byte
	r, err := gzip.NewReader(bytes.NewReader(f.data))
	if err == nil {
		module, err = readCapped(r)
	}
	if err != nil {
		return nil, fmt.Errorf("unpacking: %w", err)
	}
	return module, nil
}

func readCapped(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, errTooLarge
	}
	return data, err
}

// ReadFile reads a plugin for [Use.File], and refuses one over [MaxFileSize].
func ReadFile(path string) ([]byte, error) {
	// Opening a pipe would wait for a writer.
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxFileSize:
		return nil, errTooLarge
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readCapped(f)
}

// NameOf returns the plugin that a file of this name holds, if it holds one.
func NameOf(fileName string) (name string, ok bool) {
	name, ok = strings.CutSuffix(strings.TrimSuffix(fileName, ".gz"), ".wasm")
	return name, ok && !strings.HasPrefix(fileName, ".")
}

// folder reads each plugin once, so that all its uses in a set get the same bytes.
type folder struct {
	dir  string
	read map[string]file
}

func (d *folder) fileFor(use *Use) (f file, err error) {
	if use.File != nil {
		f = newFile(use.File)
	} else if f, err = d.file(use.Name); err != nil {
		return file{}, err
	}
	if pin := strings.TrimPrefix(strings.ToLower(use.SHA256), "sha256:"); use.SHA256 != "" && pin != f.sha256 {
		return file{}, fmt.Errorf("the file's sha256 is %s, but the config pins %s", f.sha256, use.SHA256)
	}
	return f, nil
}

func (d *folder) file(name string) (file, error) {
	if f, ok := d.read[name]; ok {
		return f, nil
	}
	path, err := d.find(name)
	if err != nil {
		return file{}, err
	}
	data, err := ReadFile(path)
	if err != nil {
		return file{}, err
	}
	if d.read == nil {
		d.read = map[string]file{}
	}
	d.read[name] = newFile(data)
	return d.read[name], nil
}

// find goes by the folder's listing, so a name can't lead out of the folder.
func (d *folder) find(name string) (path string, err error) {
	entries, err := os.ReadDir(d.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	var others []string
	for _, entry := range entries {
		switch found, ok := NameOf(entry.Name()); {
		case !ok:
		case found != name:
			others = append(others, found)
		case path != "":
			return "", fmt.Errorf("%s has both %[2]s.wasm and %[2]s.wasm.gz: remove one", d.dir, name)
		default:
			path = filepath.Join(d.dir, entry.Name())
		}
	}
	if path == "" {
		slices.Sort(others)
		return "", &NotFoundError{Name: name, Dir: d.dir, Available: slices.Compact(others)}
	}
	return path, nil
}
