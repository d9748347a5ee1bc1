// Keep this file: it makes a WASI command of main.
//
// The tool is built as a library, so that Go is running when the WASI adapter asks for memory.
// In a plain wasip1 program the adapter takes pages that Go's heap later grows over.

package main

import "unsafe"

//go:wasmexport wasi:cli/run@0.2.12#run
func runCommand() uint32 {
	main()
	return 0
}

var arena struct {
	used  uint32
	words [1 << 16]uint64
}

// The first calls come while Go's runtime is starting, so this cannot use the heap.
//
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, _, size uint32) unsafe.Pointer {
	start := &arena.words[arena.used]
	arena.used += (size + 7) / 8
	_ = arena.words[arena.used] // Panics when the arena is full.
	return unsafe.Pointer(start)
}
