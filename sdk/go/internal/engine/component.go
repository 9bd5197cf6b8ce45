package engine

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
)

// Component is the WebAssembly component that every SDK ships.
//
//go:embed holdback.wasm
var Component []byte

const (
	preambleBytes     = 8
	coreModuleSection = 1
)

// coreModule takes the program out of a component, which wazero cannot load whole. A component is
// a preamble and a list of sections. The program is the core module that exports the JSON call;
// any other is the linker's glue.
func coreModule(component []byte) ([]byte, error) {
	rest := component[min(preambleBytes, len(component)):]
	for len(rest) > 0 {
		size, read := binary.Uvarint(rest[1:])
		if read <= 0 || size > uint64(len(rest)-1-read) {
			return nil, errors.New("the component is cut short")
		}
		id, section := rest[0], rest[1+read:][:size]
		if id == coreModuleSection && bytes.Contains(section, []byte(exportCall)) {
			return section, nil
		}
		rest = rest[1+read+len(section):]
	}
	return nil, errors.New("the component has no core module that exports " + exportCall)
}
