// Package wasmtest assembles small WebAssembly modules for the tests of plugins
// and its meter, including ones that no compiler would emit.
package wasmtest

import (
	"encoding/binary"
	"maps"
	"slices"
)

// Instructions with no immediates, or with the only ones that tests need.
const (
	Unreachable = "\x00"
	Else        = "\x05"
	Return      = "\x0f"
	Drop        = "\x1a"
	Load        = "\x28\x02\x00"
	Store       = "\x36\x02\x00"
	MemoryGrow  = "\x40\x00"
	IsZero      = "\x45"
	Equal       = "\x46"
	Add         = "\x6a"
	Sub         = "\x6b"
	Mul         = "\x6c"
	Div         = "\x6e"
	And         = "\x71"
	Xor         = "\x73"
	Null        = "\xd0\x70"
	MemoryCopy  = "\xfc\x0a\x00\x00"
	MemoryFill  = "\xfc\x0b\x00"
	TableGrow   = "\xfc\x0f\x00"
	TableFill   = "\xfc\x11\x00"
)

// U32 encodes an index, a count or a size.
func U32(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// Const is i32.const.
func Const(n int32) string {
	out := []byte{0x41}
	for ; n < -64 || n >= 64; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return string(append(out, byte(n)&0x7f))
}

// Get is local.get.
func Get(local int) string { return "\x20" + U32(local) }

// Set is local.set.
func Set(local int) string { return "\x21" + U32(local) }

// Call calls a function. Imports are numbered first.
func Call(function int) string { return "\x10" + U32(function) }

// Br is br.
func Br(depth int) string { return "\x0c" + U32(depth) }

// BrIf is br_if.
func BrIf(depth int) string { return "\x0d" + U32(depth) }

// Block is a block with no result.
func Block(body string) string { return "\x02\x40" + body + "\x0b" }

// Loop is a loop with no result.
func Loop(body string) string { return "\x03\x40" + body + "\x0b" }

// If is an if with no result.
func If(body string) string { return "\x04\x40" + body + "\x0b" }

// Forever repeats body without end.
func Forever(body string) string { return Loop(body + Br(0)) }

// Func is a function whose values are all i32.
type Func struct {
	// Name is its export's or its import's, if it has one.
	Name string
	// From makes it an import, from this module.
	From                    string
	Params, Results, Locals int
	Body                    string
}

// Module has one page of memory, exported, and a table of one element.
type Module struct {
	// Funcs lists the imports first.
	Funcs []Func
	// Data is put at address 0.
	Data string
	// Sections replace or add sections, by id.
	Sections map[byte]string
}

// Sized puts its size before a name or a section's contents.
func Sized(s string) string { return U32(len(s)) + s }

// List puts their count before some items.
func List(items ...string) string {
	out := []byte(U32(len(items)))
	for _, item := range items {
		out = append(out, item...)
	}
	return string(out)
}

// Bytes assembles the module.
func (m Module) Bytes() []byte {
	var types, imports, functions, bodies []string
	exports := []string{Sized("memory") + "\x02\x00"}
	values := func(n int) string { return List(slices.Repeat([]string{"\x7f"}, n)...) }
	for i, f := range m.Funcs {
		types = append(types, "\x60"+values(f.Params)+values(f.Results))
		if f.From != "" {
			imports = append(imports, Sized(f.From)+Sized(f.Name)+"\x00"+U32(i))
			continue
		}
		functions = append(functions, U32(i))
		bodies = append(bodies, Sized(List(U32(f.Locals)+"\x7f")+f.Body+"\x0b"))
		if f.Name != "" {
			exports = append(exports, Sized(f.Name)+"\x00"+U32(i))
		}
	}
	sections := map[byte]string{
		1: List(types...), 2: List(imports...), 3: List(functions...), 4: List("\x70\x00\x01"), 5: List("\x00\x01"),
		7: List(exports...), 10: List(bodies...), 11: List("\x00" + Const(0) + "\x0b" + Sized(m.Data)),
	}
	maps.Copy(sections, m.Sections)
	out := []byte("\x00asm\x01\x00\x00\x00")
	for _, id := range []byte{0, 1, 2, 3, 4, 5, 13, 6, 7, 8, 9, 12, 10, 11} {
		if content, ok := sections[id]; ok {
			out = append(append(out, id), Sized(content)...)
		}
	}
	return out
}
