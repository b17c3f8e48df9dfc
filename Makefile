PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install test lint

install: $(READY)

# torch goes in first at a fixed version, so that the package's wide range does not pull another build.
$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
