.PHONY: demo install test test-all sweep model fuzz bench picture schema sdk dist

demo:
	@scripts/demo

install:
	@scripts/install

test:
	@scripts/test

# Adds what needs a large build of its own, and runs everything against the binary of the release archive.
test-all:
	@scripts/test --all

sweep:
	cargo test --locked --test sweep --no-run
	scripts/testbed --lean -- cargo test --locked --offline --test sweep

model:
	cargo test --locked --test model --no-run
	scripts/testbed --lean -- cargo test --locked --offline --test model

fuzz:
	scripts/fuzz

bench:
	scripts/bench

# Redraws the README's picture from a real run.
picture:
	scripts/picture

# Rewrites schema/schema.json and the pages that are generated from it and from rules/.
schema:
	READY_UPDATE=1 cargo test --locked --test generated

sdk: schema
	scripts/sdk

dist:
	scripts/dist
