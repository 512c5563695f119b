PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench

demo: .venv/installed
	$(BIN)/dataflow run liveness examples/power.tac
	$(BIN)/alloc compare examples/power.tac examples/gcd.bril examples/petersen.col -k 3

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q dataflow alloc
	$(BIN)/pytest -q -n 2

# make bench CORPUS=folder; docs/benchmarks.md says what the folder holds.
bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(if $(CORPUS),--corpus $(CORPUS)) $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
