# Each target does its own set-up. It needs rustup, make and a C compiler.

TASK ?= According to hours.txt, when is the bakery open on Saturday?
# The sample question needs no interpreter or parser, and those are slow to build.
FEATURES := $(if $(filter file,$(origin TASK)),--no-default-features --features local-model)
HOTCELL := cargo run --quiet --locked
# Through the environment, so that no shell reads the question.
export HOTCELL_TASK := $(value TASK)

.PHONY: run test demo bench package lint setup wasm-target

run: wasm-target
	@scripts/first-build cargo build --locked $(FEATURES)
	@$(HOTCELL) $(FEATURES) -- -C examples/workspace run --or-embedded -- "$$HOTCELL_TASK" < /dev/null

test: wasm-target
	cargo test --locked -- $(TEST_FLAGS)

demo: wasm-target
	@cargo test --locked --test e2e -- --quiet --nocapture containment::demo

bench: wasm-target
	@scripts/bench $(ONLY)

package: wasm-target
	@scripts/package

lint: wasm-target
	@scripts/lint

setup: wasm-target
	cargo build --locked
	@if command -v python3 > /dev/null; then $(HOTCELL) -- setup python || echo "Going on without run_python." >&2; fi

wasm-target:
	@rustup target list --installed | grep -qx wasm32-wasip2 || rustup target add wasm32-wasip2
