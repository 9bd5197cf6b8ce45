# `make demo` needs only Python. Every other target sets up what it lacks.
#
#   make test    every suite, side by side, with one summary at the end
#   make check   the linters and the quick suites, for use between commits
#   make dist    the packages, in out/dist/

PYTHON ?= python3
BIN := .venv/bin
JS_BIN := sdk/js/node_modules/.bin
SDKS := python js go

RUST_PATH = PATH="$$(scripts/tool rust):$$PATH"
CARGO = $(RUST_PATH) MAKEFLAGS= cargo
CARGO_HOME ?= $(HOME)/.cargo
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

gateway-release: rust
	$(CARGO) build --locked --package holdback-gateway --release

# The Rust host that runs the component under wasmtime, with its tests.
wasmtime-host: rust
	$(CARGO) test --locked --manifest-path host-test/Cargo.toml --no-run

# Without paths in it, the component is the same wherever it is built.
REPRODUCIBLE := --config 'target.wasm32-unknown-unknown.rustflags=["--remap-path-prefix=$(CARGO_HOME)=cargo"]'

# Built for size alone, even serde_json's loop over a string calls a function for each byte.
INLINING := -Cllvm-args=-inline-threshold=40

component: rust
	$(CARGO) rustc --locked --package holdback --lib --crate-type cdylib --profile component --no-default-features \
		--target wasm32-unknown-unknown $(REPRODUCIBLE) -- $(INLINING)
	mkdir -p out
	cp target/wasm32-unknown-unknown/component/holdback.wasm out/holdback.wasm

# Refreshes the copy of the component that each SDK ships.
generate: component node
	for sdk in $(SDKS); do $(MAKE) -C sdk/$$sdk generate || exit; done

GENERATED := sdk/python/src/holdback/_generated sdk/js/generated sdk/js/dist \
	sdk/go/internal/engine/holdback.wasm

# It generates in a copy of sdk/, so that it can run beside the suites that read the original.
check-generated: component node
	rm -rf out/fresh && mkdir -p out/fresh/out
	cp out/holdback.wasm out/fresh/out/
	tar cf - --exclude node_modules --exclude __pycache__ sdk | tar xf - -C out/fresh
	ln -s "$(CURDIR)/sdk/js/node_modules" out/fresh/sdk/js/
	for sdk in $(SDKS); do $(MAKE) -C out/fresh/sdk/$$sdk generate || exit; done
	@for copy in $(GENERATED); do diff -rq -x __pycache__ $$copy out/fresh/$$copy || stale=1; done; \
		test -z "$$stale" || { echo "These copies are stale. Run 'make generate'." >&2; exit 1; }
	rm -rf out/fresh

# Packaging

UV = UV_PYTHON="$(CURDIR)/$(BIN)/python" $(BIN)/uv --system-certs --quiet

# $(call packages,DIRECTORY,GATEWAY) writes everything but the component's own packages.
define packages
rm -rf $(1) && mkdir -p $(1)
$(UV) build --no-create-gitignore --out-dir $(1) sdk/python
npm pack --silent --pack-destination $(1) ./sdk/js
cp $(2) $(1)/
$(RUST_PATH) $(BIN)/python scripts/dist/notices.py >$(1)/THIRD-PARTY.txt
$(UV) run --no-project scripts/dist/gateway_wheel.py $(2) $(1)
endef

# The SDKs ship their committed copies of the component, so those must not be stale.
dist: check-generated gateway-release python
	$(call packages,out/dist,target/release/holdback-gateway)
	wasm_tools=$$(scripts/tool wasm-tools) && oras=$$(scripts/tool oras) && PATH="$$wasm_tools:$$oras:$$PATH" \
		$(BIN)/python scripts/dist/component.py out/holdback.wasm out/dist
	cd out/dist && sums=$$(find * -type f | sort | xargs sha256sum) && echo "$$sums" | tee SHA256SUMS

# Testing

# The longest come first, counting what each has to build. ALSO adds targets, and TEST_JOBS
# says how many run at once.
LONG_SUITES := test-host test-gateway test-python test-verification test-go test-js test-core
SHORT_SUITES := test-conformance test-console test-interop test-install test-fleet test-crashes \
	test-examples test-experiment test-releases test-books test-scripts test-docs
RUN = $(PYTHON) scripts/suites.py $(if $(TEST_JOBS),--jobs $(TEST_JOBS))

test:
	@scripts/needs check
	@$(RUN) $(LONG_SUITES) $(ALSO) $(SHORT_SUITES)

check:
	@$(RUN) test-core lint test-docs

test-core: rust
	$(CARGO) test --locked --package holdback $(if $(HOLDBACK_SHARED),-- --include-ignored)

test-host: component wasmtime-host python services
	$(CARGO) test --locked --manifest-path host-test/Cargo.toml
	$(BIN)/pytest -q examples/python examples/sync

test-python: python oauth-server services system-packages
	$(MAKE) -C sdk/python test

test-js: node services system-packages
	$(MAKE) -C sdk/js test

test-go: services system-packages
	$(MAKE) -C sdk/go test

test-gateway: gateway python node oauth-server services system-packages \
		tests/gateway/mcp_peers/node_modules/.ready
	$(CARGO) test --locked --package holdback-gateway --lib
	$(BIN)/pytest -q tests/gateway
	$(BIN)/pytest -q examples/gateway

test-console: gateway python oauth-server services system-packages
	$(BIN)/pytest -q tests/console

test-books: python services
	$(BIN)/pytest -q tests/books

test-conformance: gateway python node
	$(BIN)/pytest -q tests/conformance

test-interop: python node component wasmtime-host services
	$(BIN)/pytest -q tests/interop

test-fleet: python node services
	$(BIN)/pytest -q tests/fleet

test-crashes: python
	$(BIN)/pytest -q tests/crashes

test-examples: python
	$(BIN)/pytest -q examples/quickstart examples/vendors examples/money

# It packages the debug build of the gateway, which other suites need anyway.
test-install: gateway python node
	$(call packages,out/dist-debug,$(GATEWAY))
	HOLDBACK_DIST=out/dist-debug $(BIN)/pytest -q tests/install --ignore tests/install/slow

# For before a release: the real packages, and the checks that take too long for `make test`.
test-dist: dist node
	HOLDBACK_DIST=out/dist $(BIN)/pytest -q --timeout 3600 tests/install

test-scripts: python
	$(BIN)/pytest -q tests/test_scripts.py

test-releases: gateway python node services
	$(BIN)/pytest -q tests/releases

test-docs: python
	$(BIN)/pytest -q tests/test_docs.py

# Linting

lint: lint-rust lint-python lint-js lint-go lint-bench

CLIPPY = $(CARGO) clippy --locked
# With the workspace's directory and profile, the fuzzer finds the macros already compiled.
AS_THE_WORKSPACE := --target-dir target --config profile.dev.debug=false

lint-rust: rust
	for crate in . host-test tests/fuzz; do $(CARGO) fmt --manifest-path $$crate/Cargo.toml --all --check || exit; done
	$(CLIPPY) --workspace --all-targets -- -D warnings
	$(CLIPPY) --package holdback --no-default-features --target wasm32-unknown-unknown -- -D warnings
	$(CLIPPY) --manifest-path tests/fuzz/Cargo.toml --all-targets $(AS_THE_WORKSPACE) -- -D warnings
	$(CLIPPY) --manifest-path host-test/Cargo.toml --all-targets -- -D warnings

lint-python: python
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy --strict --exclude test_ sdk/python/src bench/experiment scripts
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

system-packages:
	@scripts/needs install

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
