GENERATED := src/holdback/_generated

.PHONY: generate test

generate:
	mkdir -p $(GENERATED)
	install -m 644 ../../out/holdback.wasm $(GENERATED)/

test:
	../../.venv/bin/pytest
