// Package engine runs the component's two JSON exports on wazero.
package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	exportCall       = "holdback:core/json@0.1.0#call"
	exportInputLimit = "holdback:core/json@0.1.0#input-limit"
	exportRun        = "holdback:core/engine@0.1.0#run"
	exportAllocate   = "cabi_realloc"
	// Before an export's name, it names the function that frees its result.
	afterCall = "cabi_post_"

	pageBytes = 64 << 10
	// Memory never shrinks, so an instance that a large message made grow is not kept.
	keptMemoryBytes = 8 << 20
)

// ErrTooLarge means that a request was refused before the call.
var ErrTooLarge = errors.New("the call's input is too large")

// Engine lends each call an instance of its own, so it is safe for concurrent use.
type Engine struct {
	runtime    wazero.Runtime
	module     wazero.CompiledModule
	inputLimit int
	// One slot for each call that may run at once. An empty slot holds nil.
	slots chan *instance
}

// New compiles a component, whose instances may each use memoryBytes.
func New(component []byte, memoryBytes uint32) (*Engine, error) {
	ctx := context.Background()
	program, err := coreModule(component)
	if err != nil {
		return nil, err
	}
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(memoryBytes / pageBytes)
	e := &Engine{
		runtime: wazero.NewRuntimeWithConfig(ctx, config),
		slots:   make(chan *instance, runtime.GOMAXPROCS(0)),
	}
	_, err = e.runtime.NewHostModuleBuilder("wasi:random/random@0.2.0").
		NewFunctionBuilder().WithFunc(randomU64).Export("get-random-u64").
		Instantiate(ctx)
	if err != nil {
		return nil, err
	}
	compiling := experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
	if e.module, err = e.runtime.CompileModule(compiling, program); err != nil {
		return nil, err
	}
	first, err := e.instantiate(ctx)
	if err != nil {
		return nil, err
	}
	limit, err := first.module.ExportedFunction(exportInputLimit).Call(ctx)
	if err != nil {
		return nil, err
	}
	e.inputLimit = int(api.DecodeU32(limit[0]))
	e.slots <- first
	for len(e.slots) < cap(e.slots) {
		e.slots <- nil
	}
	return e, nil
}

// Call passes one request to the JSON export. Any error but [ErrTooLarge] is a trap.
func (e *Engine) Call(request []byte) ([]byte, error) { return e.invoke(exportCall, request) }

// Run takes one step of a command. It fails as [Engine.Call] does.
func (e *Engine) Run(request []byte) ([]byte, error) { return e.invoke(exportRun, request) }

func (e *Engine) invoke(export string, request []byte) (response []byte, err error) {
	if len(request) > e.inputLimit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, e.inputLimit)
	}
	ctx := context.Background()
	lent := <-e.slots
	defer func() { e.slots <- lent }()
	if lent == nil {
		if lent, err = e.instantiate(ctx); err != nil {
			return nil, err
		}
	}
	response, err = lent.exchange(ctx, export, request)
	// After a trap a core instance goes on answering, from a heap that may be half updated.
	if err != nil || lent.module.Memory().Size() > keptMemoryBytes {
		_ = lent.module.Close(ctx)
		lent = nil
	}
	return response, err
}

type instance struct {
	module api.Module
	// Each lookup makes a stack for the function, so they are kept.
	functions map[string]api.Function
}

func (e *Engine) instantiate(ctx context.Context) (*instance, error) {
	module, err := e.runtime.InstantiateModule(ctx, e.module, wazero.NewModuleConfig().WithName(""))
	if err != nil {
		return nil, err
	}
	functions := map[string]api.Function{}
	for _, name := range []string{exportAllocate, exportCall, exportRun, afterCall + exportCall, afterCall + exportRun} {
		if functions[name] = module.ExportedFunction(name); functions[name] == nil {
			return nil, errors.New("the component does not export " + name)
		}
	}
	return &instance{module, functions}, nil
}

var errOutOfBounds = errors.New("the component gave an address outside its memory")

// exchange is the canonical ABI of `func(string) -> string`.
func (i *instance) exchange(ctx context.Context, export string, request []byte) ([]byte, error) {
	memory, size := i.module.Memory(), uint64(len(request))
	allocated, err := i.functions[exportAllocate].Call(ctx, 0, 0, 1, size)
	if err != nil {
		return nil, err
	}
	if !memory.Write(api.DecodeU32(allocated[0]), request) {
		return nil, errOutOfBounds
	}
	returned, err := i.functions[export].Call(ctx, allocated[0], size)
	if err != nil {
		return nil, err
	}
	pair, ok := memory.Read(api.DecodeU32(returned[0]), 8)
	if !ok {
		return nil, errOutOfBounds
	}
	text, ok := memory.Read(binary.LittleEndian.Uint32(pair), binary.LittleEndian.Uint32(pair[4:]))
	if !ok {
		return nil, errOutOfBounds
	}
	response := append([]byte(nil), text...)
	_, err = i.functions[afterCall+export].Call(ctx, returned[0])
	return response, err
}

func randomU64() uint64 {
	var bytes [8]byte
	rand.Read(bytes[:])
	return binary.LittleEndian.Uint64(bytes[:])
}
