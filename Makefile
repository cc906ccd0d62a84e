PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
LOWEST := .venv-lowest
# Chosen for the libraries that they put to work.
LOWEST_TESTS := tests/bench/test_released_runs.py tests/bench/test_systems.py \
	tests/datasets/test_depth_images.py tests/datasets/test_gltf.py tests/datasets/test_pcd.py \
	tests/datasets/test_scan_files.py tests/datasets/test_scan_headers.py tests/datasets/test_sunrgbd.py \
	tests/geometry/test_kernel_cache.py tests/reports/test_page_toolbar.py \
	tests/reports/test_wandb.py --deselect tests/datasets/test_sunrgbd.py::test_any_damage

.PHONY: install demo test test-slow test-lowest lint perf

install: .venv/installed

demo: .venv/installed
	$(BIN)/bench run --method tangent_frcnn --data demo --preset quick

test: .venv/installed-test
	$(BIN)/pytest -m "not slow"

test-slow: .venv/installed-test
	$(BIN)/pytest -m slow

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest $(LOWEST_TESTS)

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

# Each "name>=version" in pyproject.toml is pinned, so a bound that cannot be installed fails here.
$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	grep -v '^requires' $< | grep -oE '"[^" ]+>=[0-9.]+' | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --no-compile --constraint $(LOWEST)/pins.txt --editable ".[test]"
	touch $@
