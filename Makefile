# `make demo` needs only Python. `make test` sets up whatever else is missing.

PYTHON ?= python3
VENV := .venv
SDKS := python js go

CARGO = PATH="$$(scripts/tool rust):$$PATH" cargo
CARGO_HOME ?= $(HOME)/.cargo
# Without paths in it, the component is the same wherever it is built.
REPRODUCIBLE := --config 'target.wasm32-unknown-unknown.rustflags=["--remap-path-prefix=$(CARGO_HOME)=cargo"]'

.PHONY: demo component generate

$(VENV)/ready: requirements-dev.txt sdk/python/pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv
	$(VENV)/bin/uv pip install --quiet --native-tls --python $(VENV)/bin/python -r requirements-dev.txt
	touch $@

component:
	$(CARGO) rustc --locked --package holdback --lib --crate-type cdylib --profile component \
		--target wasm32-unknown-unknown $(REPRODUCIBLE)
	mkdir -p out
	cp target/wasm32-unknown-unknown/component/holdback.wasm out/holdback.wasm

# Refreshes the copies of the component and the SQL that each SDK ships.
generate: component
	for sdk in $(SDKS); do $(MAKE) -C sdk/$$sdk generate || exit; done

.venv-demo/ready: sdk/python/pyproject.toml
	@echo "Installing Holdback and the A2A SDK into .venv-demo ..."
	@$(PYTHON) -m venv .venv-demo
	@.venv-demo/bin/pip install --quiet --disable-pip-version-check --editable 'sdk/python[a2a]' uvicorn
	@touch $@

demo: .venv-demo/ready
	@.venv-demo/bin/python examples/demo/demo.py out/demo

.PHONY: test-interop test-fleet fleet

# These run every SDK at once, so their copies of the component must be fresh.
test-interop: $(VENV)/ready component
	$(VENV)/bin/pytest -q tests/interop

test-fleet: $(VENV)/ready
	$(VENV)/bin/pytest -q tests/fleet

fleet: $(VENV)/ready
	FLEET_DELEGATIONS=10000 $(VENV)/bin/pytest -q tests/fleet
	cat out/fleet.json

scripts/oauth-server/node_modules/.ready: scripts/oauth-server/package-lock.json
	npm ci --prefix scripts/oauth-server --no-audit --no-fund --ignore-scripts
	touch $@

.PHONY: experiment test-experiment lint-experiment experiment-tools

experiment-tools: $(VENV)/ready scripts/oauth-server/node_modules/.ready
	$(MAKE) -C sdk/js node_modules/.ready
	ln -sfn ../sdk/js/node_modules experiment/node_modules

experiment: experiment-tools
	$(VENV)/bin/python -m experiment

test-experiment: experiment-tools
	$(VENV)/bin/python -m pytest -q -p no:asyncio --timeout 600 experiment

lint-experiment: experiment-tools
	$(VENV)/bin/ruff format --check experiment
	$(VENV)/bin/ruff check experiment
	$(VENV)/bin/mypy --strict --exclude test_ experiment
	sdk/js/node_modules/.bin/prettier --config sdk/js/.prettierrc --check experiment/*.js scripts/oauth-server/*.js
	sdk/js/node_modules/.bin/eslint --config sdk/js/eslint.config.js experiment/*.js scripts/oauth-server/*.js
