BIN := ../../.venv/bin
GENERATED := src/holdback/_generated

.PHONY: generate test lint venv

generate:
	mkdir -p $(GENERATED)
	rm -f $(GENERATED)/*.sql
	cp ../../sql/*.sql $(GENERATED)/
	install -m 644 ../../out/holdback.wasm $(GENERATED)/

test: venv
	$(MAKE) -C ../.. scripts/oauth-server/node_modules/.ready
	$(BIN)/pytest

lint: venv
	$(BIN)/ruff format --check . ../../examples/python
	$(BIN)/ruff check . ../../examples/python
	$(BIN)/mypy

venv:
	$(MAKE) -C ../.. .venv/ready
