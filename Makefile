PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: install demo test test-slow lint perf

install: .venv/installed

demo: .venv/installed
	$(BIN)/bench run --method tangent_frcnn --data demo --preset quick

test: .venv/installed-test
	$(BIN)/pytest -m "not slow"

test-slow: .venv/installed-test
	$(BIN)/pytest -m slow

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

perf: .venv/installed-perf
	$(BIN)/python -m perf $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@ .venv/installed
