# Each target sets up what it needs in $(VENV). Needs Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python
PYTEST = $(BIN)/python -m pytest -n logical --maxprocesses 8 --dist worksteal
EXTRAS = dask,parquet,sklearn
# uv compiles no bytecode, so with this set every import would compile again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-cpu test-emulator check-glosses test-gpu lint bench clean

demo: $(VENV)/has-package
	$(BIN)/gpuhc demo

test: test-cpu
ifeq ($(shell uname -sm)$(ARGS),Linux x86_64)
	$(MAKE) --no-print-directory test-emulator
endif

test-cpu: $(VENV)/has-test
	$(PYTEST) $(ARGS)

# With no GPU: the compiled CUDA kernels run in the emulator, and then go through NVIDIA's assembler.
test-emulator: export GPUHC_TEST_KERNELS = $(CURDIR)/build/kernels
test-emulator: $(VENV)/has-test
	rm -rf build/kernels
	GPUHC_TEST_BACKEND=emulator $(PYTEST) -m backend
	$(PYTEST) tests/cuda/test_compiler.py

# Average cosine and Ward on 10,000 sentence embeddings, in the emulator and on the CPU.
check-glosses: $(VENV)/has-test $(VENV)/has-bench
	$(BIN)/python -m bench.emulated glosses

test-gpu: $(VENV)/has-test
	$(INSTALL) --editable ".[cuda13]" torch
	PYTHON=$(BIN)/python .ci/gpu $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	$(BIN)/python -m bench $(ARGS)

clean:
	rm -rf $(VENV) build dist gpuhc-demo *.egg-info .*_cache .hypothesis

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/has-package: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

# One stamp for each dependency group of pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".[$(EXTRAS)]" --group $*
	@touch $@
