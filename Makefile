PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs tutorials bench check-install

run: .venv/installed
	$(BIN)/rspn train experiment=majority seed=0 out=runs/majority --overwrite
	$(BIN)/rspn export runs/majority runs/majority.xlsx --overwrite

test: .venv/installed
	$(BIN)/pytest -q -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m doctools.site

tutorials: .venv/installed
	$(BIN)/python -m doctools.tutorials $(ARGS)

check-install: .venv/installed
	RSPN_CLEAN_INSTALL=1 $(BIN)/pytest -q tests/test_install.py

bench: .venv/installed
	$(BIN)/pip install -q -c constraints.txt -e ".[bench]"
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
