PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
TORCH := $(shell grep '^torch==' constraints.txt)

# Many tests wait for a broker or an agent, so four workers pay even on two cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --dist loadfile

.PHONY: demo test test-fast lint

demo: $(VENV)/.workstation
	$(BIN)/kith demo

test: $(VENV)/.dev
	$(PYTEST)

test-fast: $(VENV)/.dev
	$(PYTEST) --fast

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# A plain `pip install torch` on Linux brings gigabytes of CUDA. Take a CPU build from pip's own sources if
# they have one, else from PyTorch's.
$(VENV)/.workstation: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --no-deps $(TORCH)+cpu 2>/dev/null || $(INSTALL) --no-deps $(TORCH) --index-url https://download.pytorch.org/whl/cpu
	$(INSTALL) --editable ".[train,console]"
	touch $@

$(VENV)/.dev: $(VENV)/.workstation
	$(INSTALL) --editable ".[dev,fleet]"
	touch $@
