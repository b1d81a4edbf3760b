# Finds a Rust that rustup installed without touching PATH.
export PATH := $(PATH):$(HOME)/.cargo/bin

# Tracked files whose name or first line shows the language.
sources = $(shell { git ls-files $(1); git grep -lE '^\#!.*\b($(2))\b' -- ':!*.rs' ':!*.md'; } \
	| grep -v '^tests/data/' | sort -u)
SCRIPTS = $(call sources,'*.sh' '*.bash',bash|sh)
PYTHON = $(call sources,'*.py',python3)

.PHONY: build test bench lint rust

build: rust
	cargo build --release --locked

test: rust
	cargo test --locked

# `make bench BENCH=--help` lists the options.
bench: rust
	cargo build --release --locked --bins --examples
	bench/run.py $(BENCH)

lint: rust
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck --external-sources $(SCRIPTS)
	$(if $(PYTHON),ruff check $(PYTHON) && ruff format --check $(PYTHON))
	$(foreach folder,$(sort $(dir $(filter-out tests/%,$(PYTHON)))),\
		mypy --strict --cache-dir target/mypy --scripts-are-modules $(foreach file,$(PYTHON),$(if $(filter $(folder),$(dir $(file))),$(file))) &&) true

rust:
	@command -v cargo >/dev/null && command -v cc >/dev/null || { \
		echo 'mrkit builds with Rust and a C compiler. Neither of these ways needs root:'; \
		echo '  Rust alone:  curl --proto =https -sSf https://sh.rustup.rs | sh'; \
		echo '  both:        micromamba install -c conda-forge rust c-compiler'; \
		exit 1; } >&2
