BIN := node_modules/.bin

.PHONY: generate build test lint

node_modules/.ready: package.json package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts
	touch $@

# generated/ and dist/ are committed, so that installing from git needs no build step.
generate: node_modules/.ready
	node scripts/generate.js
	$(MAKE) build

build: node_modules/.ready
	rm -rf dist
	$(BIN)/tsc
	node scripts/bundle-core.js

test: node_modules/.ready
	node --test --test-timeout=600000 test/*.test.js

lint: node_modules/.ready
	$(BIN)/prettier --config .prettierrc --check . ../../examples/js ../../examples/edge
	cd ../.. && sdk/js/$(BIN)/eslint --config sdk/js/eslint.config.js sdk/js examples/js examples/edge
	$(BIN)/tsc --noEmit
	$(BIN)/tsc --project test
