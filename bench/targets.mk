# The benchmarks' part of the Makefile.

# PARTS may name some of it: see bench/__main__.py. Only what those parts need is set up.
asked = $(if $(PARTS),$(filter $(1),$(PARTS)),all)

bench: .venv-bench/ready \
		$(if $(call asked,check cold),bench/node_modules/.ready) \
		$(if $(call asked,gateway% console),gateway-release) \
		$(if $(call asked,gateway%),bench-traffic) \
		$(if $(call asked,gateway),.venv-peers/ready bench/gateway/node_modules/.ready)
	.venv-bench/bin/python -m bench $(PARTS)

bench-traffic:
	go -C bench/gateway/traffic build -o ../../../out/bench-traffic .

# The peers are not installed for this, so their own types go unchecked. lint-js has its scripts.
lint-bench: python node
	$(BIN)/mypy --config-file bench/mypy.ini --exclude experiment bench
	$(JS_BIN)/prettier --config sdk/js/.prettierrc --check bench/*.json bench/gateway/*.json
	$(JS_BIN)/tsc --project bench
	test -z "$$(gofmt -l bench/gateway/traffic | tee /dev/stderr)"
	go -C bench/gateway/traffic vet .

.venv-bench/ready: bench/requirements.txt sdk/python/pyproject.toml
# The other gateways pin an older MCP library, so have an environment of their own.
.venv-peers/ready: bench/gateway/requirements.txt

.venv-bench/ready .venv-peers/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $(filter %.txt,$^)
	touch $@

bench/node_modules/.ready bench/gateway/node_modules/.ready: %/node_modules/.ready: %/package.json
	npm install --prefix $* --no-audit --no-fund --ignore-scripts
	touch $@
