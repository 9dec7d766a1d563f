//go:build unix

package plugins

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/tetratelabs/wazero/experimental"
)

func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s must be a folder that this user owns and no other can write to", dir)
	}
	return nil
}

// reserveMemory maps a guest's whole allowance, which costs nothing until it is
// touched. Growing then copies nothing, and free gives it back at once. The
// context is for instantiating the guest.
func reserveMemory(ctx context.Context, size int64) (_ context.Context, free func(), err error) {
	mapped, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, nil, fmt.Errorf("reserving its memory: %w", err)
	}
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return mapping(mapped) })
	return experimental.WithMemoryAllocator(ctx, allocator), func() { _ = syscall.Munmap(mapped) }, nil
}

type mapping []byte

func (m mapping) Reallocate(size uint64) []byte { return m[:size] }

// Free leaves unmapping to the guest's owner, which also has it to do when
// instantiating fails.
func (mapping) Free() {}
