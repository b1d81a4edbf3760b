# Finds a Rust that rustup installed without touching PATH.
export PATH := $(PATH):$(HOME)/.cargo/bin

# Tests and benchmarks must never find a real cluster.
unexport HADOOP_CONF_DIR HADOOP_HOME

# Tracked files whose name or first line shows the language.
sources = $(shell { git ls-files $(1); git grep -lE '^\#!.*\b($(2))\b' -- ':!*.rs' ':!*.md'; } \
	| grep -v '^tests/data/' | sort -u)
SCRIPTS = $(call sources,'*.sh' '*.bash',bash|sh)
PYTHON = $(call sources,'*.py',python3)

PREFIX ?= /usr/local
PROFILE ?= release
export CARGO_TARGET_DIR ?= target
export DESTINATION = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))

TOOLS = $(basename $(notdir $(wildcard src/bin/*.rs)))
BUILT = $(CARGO_TARGET_DIR)/$(if $(TARGET),$(TARGET)/)$(PROFILE:dev=debug)
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST = mrkit-$(VERSION)-$(shell uname -m)-linux

.PHONY: build demo install uninstall dist man lint rust ssh-bed fuzz
.PHONY: test test-install test-hadoop test-lean test-report test-ssh test-s3 test-slurm test-yarn
.PHONY: bench bench-ssh bench-scheduler bench-yarn

build: $(BUILT)/completions

# A file target, so that `sudo make install` after `make` needs no Rust.
$(BUILT)/completions: $(BUILT)/mr-run Cargo.toml Cargo.lock $(shell find src man/generate -type f)
	@$(MAKE) --silent rust
	cargo build --locked --profile $(PROFILE) $(TARGET:%=--target %) --bins --example manual
	$(BUILT)/examples/manual completions $@
	touch $@

$(BUILT)/mr-run:

demo: build
	PATH="$(abspath $(BUILT)):$$PATH" scripts/demo.sh LICENSE *.md docs/*.md

install: build
	install -Dst "$$DESTINATION/bin" $(TOOLS:%=$(BUILT)/%)
	install -Dm 644 -t "$$DESTINATION/share/man/man1" $(TOOLS:%=man/%.1)
	install -Dm 644 -t "$$DESTINATION/share/man/man5" man/mrkit-formats.5
	install -Dm 644 -t "$$DESTINATION/share/man/man7" man/mrkit.7
	install -Dm 644 -t "$$DESTINATION/share/bash-completion/completions" $(TOOLS:%=$(BUILT)/completions/%.bash)
	install -Dm 644 -t "$$DESTINATION/share/zsh/site-functions" $(TOOLS:%=$(BUILT)/completions/_%)
	install -Dm 644 -t "$$DESTINATION/share/fish/vendor_completions.d" $(TOOLS:%=$(BUILT)/completions/%.fish)
	install -Dm 644 -t "$$DESTINATION/share/doc/mrkit" LICENSE CHANGELOG.md

uninstall:
	cd "$$DESTINATION" && rm -f $(TOOLS:%=bin/%) && cd share && rm -rf doc/mrkit && rm -f \
		man/man5/mrkit-formats.5 man/man7/mrkit.7 $(foreach tool,$(TOOLS),man/man1/$(tool).1 \
		bash-completion/completions/$(tool).bash zsh/site-functions/_$(tool) fish/vendor_completions.d/$(tool).fish)

# Without a named target, the flag would also reach procedural macros, which cannot be static.
dist: rust
	rm -rf $(CARGO_TARGET_DIR)/dist
	RUSTFLAGS="$$RUSTFLAGS -C target-feature=+crt-static" $(MAKE) install TARGET=$$(rustc --print host-tuple) \
		DESTDIR= PREFIX=$(CARGO_TARGET_DIR)/dist/$(DIST)
	cargo tree --locked --edges normal --prefix none --no-dedupe --format '{p}: {l}' | sed 1d | sort -u \
		>$(CARGO_TARGET_DIR)/dist/$(DIST)/share/doc/mrkit/LIBRARIES
	cd $(CARGO_TARGET_DIR)/dist && tar --owner 0 --group 0 -czf $(DIST).tar.gz $(DIST)

man: rust
	cargo run --locked --example manual pages man

test: rust
	cargo test --locked
	cargo run --locked --example manual pages $(CARGO_TARGET_DIR)/man
	@diff --recursive --exclude generate man $(CARGO_TARGET_DIR)/man || { echo 'run: make man' >&2; exit 1; }

test-install: rust ssh-bed
	tests/install.sh $(WAYS)

test-lean: rust
	cargo clippy --locked --no-default-features --all-targets -- -D warnings
	cargo test --locked --no-default-features --test cli features

# Runs the suite $(1). Its tests mostly wait, so more run at once than there are cores.
server_suite = cargo test --locked --test $(1) $(2) -- --test-threads 5 $(TESTS)
beside = --config "target.'cfg(unix)'.runner = '$(1)'"

test-hadoop: rust target/tools/hadoop
	cargo test --locked --test hadoop -- $(TESTS)

test-ssh: rust ssh-bed
	cargo build --locked --examples
	$(call server_suite,ssh)

test-s3: rust target/tools/minio
	$(call server_suite,s3,$(call beside,tests/s3/server.sh))

test-slurm: rust ssh-bed /usr/sbin/slurmctld
	$(call server_suite,slurm)

test-yarn: rust target/tools/minicluster
	$(call server_suite,yarn,$(call beside,tests/yarn/cluster.sh))

test-report: rust
	@command -v chromium >/dev/null || { apt-get update -qq && apt-get install -qq --no-install-recommends chromium; }
	cargo test --locked --test report -- $(TESTS)

ssh-bed:
	@command -v /usr/sbin/sshd >/dev/null && command -v tc >/dev/null && command -v pgrep >/dev/null \
		|| { apt-get update -qq && apt-get install -qq --no-install-recommends openssh-server iproute2 procps; }

target/tools/minio:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge minio-server minio-client

/usr/sbin/slurmctld:
	apt-get update -qq
	apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge

target/tools/minicluster: tests/yarn/pom.xml
target/tools/hadoop: tests/hadoop/pom.xml
target/tools/minicluster target/tools/hadoop:
	rm -rf $@ $@.new
	mvn --quiet --batch-mode --file $^ dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/$@.new
	mv $@.new $@

# `make bench BENCH=--help` lists the options. With none, bench-yarn runs too.
bench: rust
	cargo build --release --locked --bins --examples
	bench/run.py $(BENCH)
	$(if $(BENCH),,bench/run.py --jobs awk-2-reducers --interfaces streaming --peers shell,hadoop)
	$(if $(BENCH),,$(MAKE) bench-scheduler bench-ssh bench-yarn)

bench-yarn: build target/tools/minicluster
	tests/yarn/cluster.sh bench/yarn.py $(BENCH)

bench-ssh: build ssh-bed
	bench/ssh.py $(BENCH)

bench-scheduler: rust
	cargo test --release --locked --lib a_thousand_hosts -- --ignored --nocapture

# `make fuzz FUZZ="600 sequence"` gives one parser ten minutes.
fuzz: rust
	fuzz/run.sh $(FUZZ)

lint: rust
	cargo fmt --check
	rustfmt --check --edition 2024 fuzz/targets.rs
	cargo clippy --locked --all-targets -- -D warnings
	mandoc -T lint man/*.[157]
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
