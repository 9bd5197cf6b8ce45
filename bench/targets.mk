# The benchmarks' part of the Makefile.

# PARTS may name some of it: see bench/__main__.py.
bench: .venv-bench/ready bench/node_modules/.ready rust
	$(CARGO) build --quiet --locked --release --package holdback-gateway
	.venv-bench/bin/python -m bench $(PARTS)

# The peers are not installed for this, so their own types go unchecked. lint-js has its scripts.
lint-bench: python node
	$(BIN)/mypy --config-file bench/mypy.ini --exclude experiment bench
	$(JS_BIN)/prettier --config sdk/js/.prettierrc --check bench/*.json
	$(JS_BIN)/tsc --project bench

.venv-bench/ready: bench/requirements.txt sdk/python/pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	touch $@

bench/node_modules/.ready: bench/package.json
	npm install --prefix bench --no-audit --no-fund --ignore-scripts
	touch $@
