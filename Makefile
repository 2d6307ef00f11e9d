PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test quick lint pytest format

# pip leaves an editable install without bytecode, which costs each process a second where none is written.
install: .venv/.installed
	$(BIN)/python -m compileall -q sparring benchmarks

# Box2D has no wheel for this Python, and its build does not declare that it needs SWIG.
.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) swig setuptools
	PATH="$(CURDIR)/$(BIN):$$PATH" $(INSTALL) --no-build-isolation box2d-py
	$(INSTALL) --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/sparring train connect-four

test: install
	$(MAKE) --jobs 2 --no-print-directory lint pytest

quick: install
	$(PYTEST) -m "not (cluster or browser or processes)"

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest:
	$(PYTEST)

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
