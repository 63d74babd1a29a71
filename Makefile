PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet
CPU_TORCH = torch==2.13.0+cpu

.PHONY: demo test lint install torch

## Render a scenario of the library with the draft model, which needs no GPU and no download.
demo: install
	$(BIN)/simreal render cut_out --model draft --seconds 5 -o out --overwrite

test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/installed

$(VENV)/installed: setup.cfg pyproject.toml | torch
	$(PIP) --editable ".[dev]"
	touch $@

torch: $(VENV)/torch-installed

# On Linux the usual torch brings gigabytes of CUDA libraries. Without a GPU, take the CPU build: from wherever pip is
# set up to look, else from PyTorch's own index. If neither has one, the usual build comes with the other requirements.
$(VENV)/torch-installed:
	@$(PYTHON) -c 'import sys; sys.exit("simreal needs Python 3.11 or newer: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
		echo "No GPU found: installing $(CPU_TORCH)"; \
		$(PIP) $(CPU_TORCH) 2>/dev/null \
		|| $(PIP) $(CPU_TORCH) --extra-index-url https://download.pytorch.org/whl/cpu \
		|| echo "No CPU build of torch was found, so the usual one is taken."; \
	fi
	touch $@
