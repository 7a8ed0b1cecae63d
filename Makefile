PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo

.PHONY: demo test lint dist setup

demo: setup
	mkdir -p $(DEMO)
	$(BIN)/python bin/make_sample.py $(DEMO)/sample.ply --force
	$(BIN)/pcenhance encode $(DEMO)/sample.ply $(DEMO)/sample.bin --codec builtin --force
	$(BIN)/pcenhance decode $(DEMO)/sample.bin $(DEMO)/decoded.ply --force
	$(BIN)/pcenhance eval $(DEMO)/sample.ply $(DEMO)/decoded.ply --stream $(DEMO)/sample.bin

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

dist: setup
	$(BIN)/python -m build

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
