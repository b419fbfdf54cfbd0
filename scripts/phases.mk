# The phases of `make test` and `make test-all`, and what each must wait for. scripts/test sets the variables.

SHELL = scripts/phase
.SHELLFLAGS = $@
.ONESHELL:

phases = tools build plugin packages sdk clippy lint e2e node sweep model guests unit demo
.PHONY: all $(phases)
all: $(phases)

# The server tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= 8

ifeq ($(TIER),--all)
tests = --include-ignored
samples = SWEEP_SHARE=10 SWEEP_CLI_SHARE=100 MODEL_HISTORIES=144 MODEL_NEIGHBOURS=30 MODEL_RESTORES=10
else
samples = SWEEP_SHARE=50 SWEEP_CLI_SHARE=400 MODEL_HISTORIES=36 MODEL_NEIGHBOURS=3 MODEL_RESTORES=2
endif

# The harness has the same limit for each command and each event.
hung_after = 115

comma = ,
testbed = READY_PROVIDER=$(PROVIDER) $(samples) scripts/testbed
cargo_test = cargo test --locked --offline --no-fail-fast
e2e_test = $(cargo_test) --test e2e -- --test-threads $(TEST_THREADS) $(tests)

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

unit e2e node sweep model demo: plugin clippy
e2e node sweep model demo: tools

# They make and remove directories among the examples, which the linters walk.
e2e node: lint

# Otherwise they could take the last free job before `lint` does, and so hold up the longest phase.
unit demo: lint

# With too much at once, a healthy command can starve until it counts as hung. The larger tier's commands also compile Go.
ifeq ($(TIER),--all)
sweep model: e2e
else
model: sweep
endif

unit:
	$(cargo_test) --quiet --lib --bins $(patsubst tests/%.rs,--test %,$(wildcard tests/*.rs)) \
		--config 'target."cfg(all())".runner = "timeout --foreground --verbose $(hung_after)"' -- $(tests)

e2e:
	$(testbed) $(SIZE) -- $(e2e_test) --skip on_the_node:: --skip host::guests::

node:
	$(if $(findstring node,$(SERVERS)),$(testbed) $(SIZE) --only node --) $(e2e_test) on_the_node::

# An emulated machine that runs a control plane needs a whole core.
guests: sweep model node demo
	$(if $(and $(TIER),$(findstring libvirt,$(SERVERS))),$(testbed) --only kubernetes$(comma)libvirt -- $(e2e_test) host::guests::,:)

sweep model:
	$(testbed) --lean -- $(cargo_test) --test $@

# In the larger tier it builds its own provider, as it does for a user.
demo:
	DEMO_LIMIT=$(hung_after) $(if $(TIER),,READY_PROVIDER=$(PROVIDER)) make demo

# `cargo install` and the demo each replace the debug binary, which the other builds and the unit tests use.
ifeq ($(TIER),--all)
packages: clippy
unit sweep model: packages
demo: unit
endif
