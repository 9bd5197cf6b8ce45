# `make demo` needs only Python. Every other target sets up what it lacks.

PYTHON ?= python3
BIN := .venv/bin
JS_BIN := sdk/js/node_modules/.bin
SDKS := python js go

RUST_PATH = PATH="$$(scripts/tool rust):$$PATH"
CARGO = $(RUST_PATH) MAKEFLAGS= cargo
CARGO_HOME ?= $(HOME)/.cargo
CRATES := . host-test tests/fuzz
GATEWAY := target/debug/holdback-gateway

PARTIAL := bench/targets.mk bench/experiment/targets.mk tests/verification/targets.mk

# Only the targets that end in `ready` are files.
.PHONY: $(shell sed -n 's/^\([a-z-]*\):.*/\1/p' Makefile $(PARTIAL))

demo: .venv-demo/ready
	@.venv-demo/bin/python examples/demo/demo.py out/demo

demo-gateway: gateway python
	@$(BIN)/python examples/gateway/demo.py $(GATEWAY)

demo-console: gateway python
	@$(BIN)/python examples/console/demo.py $(GATEWAY)

# Building

gateway: rust
	$(CARGO) build --locked --package holdback-gateway

# Without paths in it, the component is the same wherever it is built.
REPRODUCIBLE := --config 'target.wasm32-unknown-unknown.rustflags=["--remap-path-prefix=$(CARGO_HOME)=cargo"]'

component: rust
	$(CARGO) rustc --locked --package holdback --lib --crate-type cdylib --profile component --no-default-features \
		--target wasm32-unknown-unknown $(REPRODUCIBLE)
	mkdir -p out
	cp target/wasm32-unknown-unknown/component/holdback.wasm out/holdback.wasm

# Refreshes the copy of the component that each SDK ships.
generate: component node
	for sdk in $(SDKS); do $(MAKE) -C sdk/$$sdk generate || exit; done

GENERATED := sdk/python/src/holdback/_generated sdk/js/generated sdk/js/dist \
	sdk/go/internal/engine/holdback.wasm

check-generated: generate
	@test -z "$$(git status --porcelain -- $(GENERATED) | tee /dev/stderr)" || \
		{ echo "These copies were stale. Commit what 'make generate' makes." >&2; exit 1; }

# Testing

# The slowest come first, for `make --jobs`.
test: test-host test-python test-gateway test-verification test-js test-go test-core test-conformance \
	test-console test-interop test-fleet test-crashes test-examples test-experiment test-install \
	test-releases test-books test-docs

test-core: rust
	$(CARGO) test --locked --package holdback $(if $(HOLDBACK_SHARED),-- --include-ignored)

test-host: component python services
	$(CARGO) test --locked --manifest-path host-test/Cargo.toml
	$(BIN)/pytest -q examples/python examples/sync

test-python: python oauth-server services
	$(MAKE) -C sdk/python test

test-js: node services
	$(MAKE) -C sdk/js test

test-go: services
	$(MAKE) -C sdk/go test

test-gateway: gateway python node oauth-server services tests/gateway/mcp_peers/node_modules/.ready
	$(CARGO) test --locked --package holdback-gateway --lib
	$(BIN)/pytest -q tests/gateway
	$(BIN)/pytest -q examples/gateway

test-console: gateway python oauth-server services
	$(BIN)/pytest -q tests/console

test-books: python services
	$(BIN)/pytest -q tests/books

test-conformance: gateway python node
	$(BIN)/pytest -q tests/conformance

test-interop: python node component services
	$(BIN)/pytest -q tests/interop

test-fleet: python node services
	$(BIN)/pytest -q tests/fleet

test-crashes: python
	$(BIN)/pytest -q tests/crashes

test-examples: python
	$(BIN)/pytest -q examples/quickstart examples/vendors examples/money

test-install: python node
	$(BIN)/pytest -q tests/install

test-releases: python node services
	$(BIN)/pytest -q tests/releases

test-docs: python
	$(BIN)/pytest -q tests/test_docs.py

# Linting

lint: lint-rust lint-python lint-js lint-go lint-bench

lint-rust: rust
	for crate in $(CRATES); do \
		$(CARGO) fmt --manifest-path $$crate/Cargo.toml --all --check && \
		$(CARGO) clippy --locked --manifest-path $$crate/Cargo.toml --workspace --all-targets -- -D warnings || exit; \
	done
	$(CARGO) clippy --locked --package holdback --no-default-features --target wasm32-unknown-unknown -- -D warnings

lint-python: python
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy --strict --exclude test_ sdk/python/src bench/experiment
	for example in adk chain console demo gateway langgraph money pydantic_ai python quickstart sync vendors; do \
		$(BIN)/mypy --strict --exclude test_ examples/$$example || exit; \
	done

lint-js: node
	$(MAKE) -C sdk/js lint

lint-go:
	$(MAKE) -C sdk/go lint

# Measuring

fleet: python node services
	FLEET_DELEGATIONS=10000 $(BIN)/pytest -q tests/fleet
	cat out/fleet.json

# Setting up. Each is a target of its own, so that parallel jobs do not install one thing twice.

rust:
	@scripts/tool rust >/dev/null

services: | rust
	@for tool in postgres redis temporal deno bun node-22; do scripts/tool $$tool >/dev/null || exit; done

python: .venv/ready

node:
	@$(MAKE) --silent -C sdk/js node_modules/.ready

oauth-server: scripts/oauth-server/node_modules/.ready

.venv/ready: requirements-dev.txt scripts/python-versions.txt sdk/python/pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint scripts/python-versions.txt uv
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python -r requirements-dev.txt \
		--constraint scripts/python-versions.txt
	touch $@

.venv-demo/ready: sdk/python/pyproject.toml
	@echo "Installing Holdback and the A2A SDK into .venv-demo ..."
	@$(PYTHON) -m venv .venv-demo
	@.venv-demo/bin/pip install --quiet --disable-pip-version-check --editable 'sdk/python[a2a]' uvicorn
	@touch $@

scripts/oauth-server/node_modules/.ready tests/gateway/mcp_peers/node_modules/.ready: %/node_modules/.ready: %/package-lock.json
	npm ci --prefix $* --no-audit --no-fund --ignore-scripts
	touch $@

include $(PARTIAL)
