GENERATED := src/holdback/_generated

.PHONY: generate test

generate:
	mkdir -p $(GENERATED)
	rm -f $(GENERATED)/*.sql
	cp ../../sql/*.sql $(GENERATED)/
	install -m 644 ../../out/holdback.wasm $(GENERATED)/

test:
	../../.venv/bin/pytest
