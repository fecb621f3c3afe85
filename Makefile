# Each target sets up what it needs in .venv, so a fresh machine needs only Python 3.10+ and make.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
ARGS ?= lenet --target neon
BENCHMARKS := harness_overhead runtime_overhead memory precision_and_eval mixed_precision detection frames streams compare_rates bare_sweep conversions report_scaling opencl_speed loadgen_overhead language_rates
# Tests start thousands of processes, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-long test-slow lint benchmarks image-pi image-pi32 image-jetson

run: .venv/with-core
	$(BIN)/armbench run $(ARGS)

test: .venv/with-test
	$(PYTEST) -m "not long and not slow" $(TESTS)

# What CI adds.
test-long: .venv/with-test
	$(PYTEST) -m "long and not slow" $(TESTS)

# Those, large models and whole emulated systems. docs/architecture.md lists what these need.
test-slow: .venv/with-test
	$(PYTEST) -m "long or slow" $(TESTS)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/with-benchmarks
	$(BIN)/armbench setup --runtime llama.cpp >/dev/null
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python benchmarks/$$name.py; done

image-pi image-pi32 image-jetson:
	docker/build $(@:image-%=%)

# Debian's Python cannot put pip in an environment unless python3-venv is installed, so its own pip does that.
$(BIN)/pip:
	$(PYTHON) -m venv .venv >/dev/null || $(PYTHON) -m pip --python $(BIN)/python install --quiet pip || \
	  { rm -rf .venv; echo "This Python has neither venv nor pip: sudo apt install python3-venv" >&2; exit 1; }

.venv/with-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
