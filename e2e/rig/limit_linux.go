package rig

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// FillDisk makes the process's writes to any file fail, until undo is called.
func (p *Process) FillDisk() (undo func()) { return p.exhaust(unix.RLIMIT_FSIZE) }

// TakeDescriptors lets the process open nothing more, until undo is called.
func (p *Process) TakeDescriptors() (undo func()) { return p.exhaust(unix.RLIMIT_NOFILE) }

func (p *Process) exhaust(resource int) (undo func()) {
	p.t.Helper()
	pid := p.Cmd.Process.Pid
	var before unix.Rlimit
	Must(p.t, unix.Prlimit(pid, resource, nil, &before))
	Must(p.t, unix.Prlimit(pid, resource, &unix.Rlimit{Max: before.Max}, nil))
	return func() { Must(p.t, unix.Prlimit(pid, resource, &before, nil)) }
}

// PeakMemory returns the most bytes that the process has had resident.
func (p *Process) PeakMemory() int {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	Must(p.t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	Must(p.t, err)
	return kibibytes << 10
}

// FilesOpenIn counts the process's descriptors for files under a folder, deleted ones too.
func (p *Process) FilesOpenIn(dir string) (count int) {
	p.t.Helper()
	table := fmt.Sprintf("/proc/%d/fd/", p.Cmd.Process.Pid)
	entries, err := os.ReadDir(table)
	Must(p.t, err)
	for _, e := range entries {
		if target, _ := os.Readlink(table + e.Name()); strings.HasPrefix(target, dir+"/") {
			count++
		}
	}
	return count
}
