PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint pytest format

# pip leaves an editable install without bytecode, which costs each process a second where none is written.
install: .venv/.installed
	$(BIN)/python -m compileall -q sparring benchmarks

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/sparring train connect-four

test: install
	$(MAKE) --jobs 2 --no-print-directory lint pytest

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest:
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
