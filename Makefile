PYTHON ?= python3
# Further arguments for pytest, as in: make lessons ARGS='-m waves'
ARGS ?=
BIN := .venv/bin

.PHONY: lessons test lint setup

lessons: setup
	$(BIN)/pytest tests/lessons $(ARGS)

test: lint
	$(BIN)/pytest -n 2 $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
