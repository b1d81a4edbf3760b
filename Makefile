# Finds a Rust that rustup installed without touching PATH.
export PATH := $(PATH):$(HOME)/.cargo/bin

# Tracked files whose name or first line shows the language.
sources = $(shell { git ls-files $(1); git grep -lE '^\#!.*\b($(2))\b' -- ':!*.rs' ':!*.md'; } \
	| grep -v '^tests/data/' | sort -u)
SCRIPTS = $(call sources,'*.sh' '*.bash',bash|sh)
PYTHON = $(call sources,'*.py',python3)

.PHONY: build test test-ssh test-s3 test-slurm test-yarn bench bench-ssh bench-scheduler ssh-bed lint rust

build: rust
	cargo build --release --locked

test: rust
	cargo test --locked

# Runs the suite $(1). Its tests mostly wait, so more run at once than there are cores.
server_suite = cargo test --locked --all-features --test $(1) $(2) -- --test-threads 5 $(TESTS)
beside = --config "target.'cfg(unix)'.runner = '$(1)'"

test-ssh: rust ssh-bed
	$(call server_suite,ssh)

test-s3: rust target/tools/minio
	$(call server_suite,s3,$(call beside,tests/s3/server.sh))

test-slurm: rust /usr/sbin/slurmctld
	$(call server_suite,slurm)

test-yarn: rust target/tools/minicluster
	$(call server_suite,yarn,$(call beside,tests/yarn/cluster.sh))

ssh-bed:
	@command -v /usr/sbin/sshd >/dev/null && command -v tc >/dev/null && command -v pgrep >/dev/null \
		|| { apt-get update -qq && apt-get install -qq --no-install-recommends openssh-server iproute2 procps; }

target/tools/minio:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge minio-server minio-client

/usr/sbin/slurmctld:
	apt-get update -qq
	apt-get install -qq --no-install-recommends slurmctld slurmd slurm-client munge openssh-server iproute2

target/tools/minicluster: tests/yarn/pom.xml
	rm -rf $@ $@.new
	mvn --quiet --batch-mode --file $< dependency:copy-dependencies -DoutputDirectory=$(CURDIR)/$@.new
	mv $@.new $@

# `make bench BENCH=--help` lists the options.
bench: rust target/tools/minicluster
	cargo build --release --locked --bins --examples
	bench/run.py $(BENCH)
	$(MAKE) bench-scheduler bench-ssh
	tests/yarn/cluster.sh bench/yarn.py $(BENCH)

bench-ssh: build ssh-bed
	bench/ssh.py $(BENCH)

bench-scheduler: rust
	cargo test --release --locked --lib a_thousand_hosts -- --ignored --nocapture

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
