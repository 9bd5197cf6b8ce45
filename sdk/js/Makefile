BIN := node_modules/.bin
SCRIPTS = $$(git ls-files --cached --others --exclude-standard '*.js' '*.mjs' '*.ts' ':!sdk/js/dist' ':!sdk/js/generated')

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

# It covers all of the repository's JavaScript, wherever that is.
lint: node_modules/.ready
	cd ../.. && sdk/js/$(BIN)/prettier --config sdk/js/.prettierrc --ignore-path sdk/js/.prettierignore \
		--check $(SCRIPTS) sdk/js/*.json
	cd ../.. && sdk/js/$(BIN)/eslint --config sdk/js/eslint.config.js --max-warnings 0 --no-warn-ignored $(SCRIPTS)
	$(BIN)/tsc --noEmit
	$(BIN)/tsc --project test
