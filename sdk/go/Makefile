# The examples are a module of their own, which this file also checks.
MODULES := . ../../examples/go
PEER := $(wildcard ../../tests/interop/peers/go/*.go)
STATICCHECK := honnef.co/go/tools/cmd/staticcheck@v0.8.2

.PHONY: generate test lint

generate:
	cp ../../out/holdback.wasm internal/engine/holdback.wasm

# The tests read files outside the module, which Go's cache of results does not watch.
# Under the race detector, and beside other suites, a package can outlast the usual ten minutes.
test:
	go test -race -count=1 -timeout=30m -parallel=8 ./...
	go -C ../../examples/go test -count=1 ./...

lint:
	! gofmt -l $(MODULES) $(PEER) 2>&1 | grep .
	for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && go vet ./... && go run $(STATICCHECK) ./...) || exit; \
	done
	go vet $(PEER)
