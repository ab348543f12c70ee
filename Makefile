# make                   builds target/release/qopt, installing the toolchain where it is missing
# make demo              computes Lennard-Jones forces, checks them and times them
# make test              runs every test
# make gpu-tests         runs the CUDA tests on this machine's GPU
# make lint              runs rustfmt, clippy, ruff and mypy
# make install           copies qopt, its plugin, manual page and completions under PREFIX
# make archive           packs the same files as target/qopt.tar.gz
# make wheel             builds the Python package into target/wheels
# make reference         rewrites docs/reference.md
# make bench             times gradients beside Enzyme and rewrites the figures in docs/performance.md
# make fuzz              fuzzes the OpenQASM, op syntax and --args parsers, each for FUZZ_SECONDS
# make fuzz-raising      compares 10,000 random loop programs before and after raising
# make differential      compares tensor programs with JAX, on seeded random programs
# make random-gradients  differentiates 10,000 random programs in both modes

PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
QOPT := target/release/qopt
PYTHON := target/python/bin

ifneq ($(MAKECMDGOALS),clean)
LLVM := $(shell scripts/toolchain.sh)
ifeq ($(LLVM),)
$(error the toolchain could not be installed)
endif
endif

export MLIR_SYS_220_PREFIX := $(LLVM)
export TABLEGEN_220_PREFIX := $(LLVM)
export LIBCLANG_PATH := $(LLVM)/lib
export PATH := $(CURDIR)/$(PYTHON):$(PATH):$(CURDIR)/.toolchain/rust/bin:$(LLVM)/bin

.PHONY: all demo test gpu-tests wheel fuzz fuzz-raising random-gradients lint reference install archive clean differential bench

all:
	cargo build --release

demo: all
	$(QOPT) build examples/lennard_jones.c -o target/lennard_jones
	target/lennard_jones

$(PYTHON)/installed: tests/requirements.txt
target/catalyst/installed: tests/requirements-catalyst.txt
$(PYTHON)/installed target/catalyst/installed:
	python3 -m venv $(@D:/bin=)
	$(@D:/bin=)/bin/pip install --quiet --no-compile --requirement $^
	touch $@

wheel: $(PYTHON)/installed
	rm -rf target/wheels
	$(PYTHON)/maturin build --release --manifest-path python/Cargo.toml --out target/wheels

test: all wheel target/catalyst/installed
	$(PYTHON)/pip install --quiet --upgrade --no-deps --target target/site target/wheels/*.whl
	cargo test --release --workspace --exclude qopt-python
	cp Cargo.lock examples/plugin/
	cargo build --release --manifest-path examples/plugin/Cargo.toml --target-dir target
	QOPT=$(QOPT) $(LLVM)/bin/lit --succinct --verbose lit-tests
	tests/cargo-install.sh

gpu-tests: all $(PYTHON)/installed
	QOPT=$(QOPT) $(LLVM)/bin/lit --succinct --verbose --param gpu lit-tests/cuda

fuzz: all
	QOPT_FUZZ_SECONDS=$(FUZZ_SECONDS) cargo test --release --workspace --exclude qopt-python --test 'fuzz*'
	python3 lit-tests/driver/Inputs/fuzz_syntax.py $(QOPT) $(FUZZ_SECONDS) 1 lit-tests tests

fuzz-raising: all
	python3 lit-tests/raising/Inputs/compare_random.py --qopt $(QOPT) --count 10000 --batch 50 --optimise-every 7

differential: all $(PYTHON)/installed
	$(PYTHON)/python3 -B tests/jax/differential.py $(QOPT)

lint: $(PYTHON)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(PYTHON)/ruff check .
	$(PYTHON)/ruff format --check .
	$(PYTHON)/mypy --strict benches/*.py benches/cuda/*.py benches/cuda/gpu/*.py python/qopt

bench: all
	benches/run.py

random-gradients: all
	python3 lit-tests/autodiff/Inputs/random_gradients.py $(QOPT) target/random-gradients 10000 0 -Og
	python3 -B lit-tests/autodiff/Inputs/random_bits.py $(QOPT) target/random-bits 2000 0 -Og

reference: all
	$(QOPT) reference > docs/reference.md

install: all
	scripts/install.sh target/release '$(DESTDIR)$(PREFIX)'

archive: all
	scripts/archive.sh target/release target/qopt.tar.gz

clean:
	rm -rf target
