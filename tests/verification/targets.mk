# The part of the Makefile for the search, the simulations, the fuzzer and the mutants.

VERIFICATION := --locked --package holdback-verification --profile verification

test-verification: rust
	$(CARGO) test $(VERIFICATION)

RUNS ?= 10000
SEED ?= 0
EXTRA_FAULTS ?= 0
EXTRA_AWAITED ?= 0
EXTRA_MINUTES ?= 0
END ?= 1000000000
LIVES ?= 10000000

search: rust
	$(CARGO) run $(VERIFICATION) -- search $(EXTRA_FAULTS) $(EXTRA_AWAITED) $(ONLY)

search-recipes: rust
	$(CARGO) run $(VERIFICATION) -- search-recipes $(EXTRA_FAULTS) $(EXTRA_MINUTES) $(ONLY)

# From SEED up to END, or until it has LIVES. To resume, give the last END that it printed as SEED.
# With one seed, it prints that seed's transcript.
simulate-lives: rust
	$(CARGO) run $(VERIFICATION) -- lives $(SEED) $(END) $(LIVES)

# With RUNS=1, it prints that seed's transcript.
simulate: rust
	$(CARGO) run $(VERIFICATION) -- simulate $(RUNS) $(SEED)

simulate-finance: rust
	$(CARGO) run $(VERIFICATION) -- finance $(RUNS) $(SEED)

READERS ?= blob card token jws a2a mcp temporal step-functions oauth host engine \
	step relay approval statement gateway-json gateway-form
SECONDS ?= 300

fuzz: rust
	for reader in $(READERS); do \
		mkdir -p tests/fuzz/corpus/$$reader && READER=$$reader PATH="$$(scripts/tool rust):$$(scripts/tool cargo-fuzz):$$PATH" \
			cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none --codegen-units 16 readers tests/fuzz/corpus/$$reader -- -max_total_time=$(SECONDS) || exit; \
	done

# .cargo/mutants.toml says what is mutated.
mutants: rust
	mkdir -p out
	PATH="$$(scripts/tool rust):$$(scripts/tool cargo-mutants):$$PATH" cargo mutants --output out
