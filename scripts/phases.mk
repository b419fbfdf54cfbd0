# The phases of `make test` and `make test-all`, and what each must wait for. scripts/test sets the variables.

SHELL = scripts/phase
.SHELLFLAGS = $@
.ONESHELL:

phases = tools build plugin packages sdk clippy lint e2e node sweep model demo
.PHONY: all $(phases)
all: $(phases)

# The server tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= 8

ifeq ($(TIER),--all)
tests = --include-ignored
samples = SWEEP_SHARE=10 SWEEP_CLI_SHARE=100 MODEL_HISTORIES=144
else
samples = SWEEP_SHARE=30 SWEEP_CLI_SHARE=200 MODEL_HISTORIES=48
endif

testbed = READY_PROVIDER=$(PROVIDER) $(samples) scripts/testbed
cargo_test = cargo test --locked --offline --no-fail-fast

tools:
	scripts/testbed $(SIZE) --only $(SERVERS) --tools-only

# This also builds the provider that the smaller tier runs.
build:
	cargo test --locked --quiet --no-run --lib --bins --test '*'

plugin: build
	$(if $(TIER),scripts/dist --plugin,:)

packages:
	scripts/dist --packages
	scripts/prepare-examples $(TIER)

sdk: tools
	scripts/sdk --check $(TIER)

# Cargo lets only one command use its directory, so the tests come after this.
clippy: build
	scripts/lint rust

lint: packages sdk
	scripts/lint shell python go typescript

e2e node sweep model demo: tools plugin clippy

e2e: packages
	$(testbed) $(SIZE) -- $(cargo_test) -- --test-threads $(TEST_THREADS) --skip on_the_node:: $(tests)

node: packages
	$(if $(findstring node,$(SERVERS)),$(testbed) $(SIZE) --only node --) $(cargo_test) --test e2e -- --test-threads $(TEST_THREADS) on_the_node:: $(tests)

sweep model:
	$(testbed) --lean -- $(cargo_test) --test $@

demo:
	READY_PROVIDER=$(PROVIDER) make demo
