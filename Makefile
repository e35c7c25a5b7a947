PYTHON ?= python3
BIN := .venv/bin
# For check-versions. A Python is a path, or a version that uv finds or downloads.
LOWEST_PYTHON ?= >=3.11,<=3.11.2
NEWEST_PYTHON ?= 3.15
VERSIONS ?= .versions
TESTS ?= -n 2

.PHONY: run test test-all lint docs tutorials bench check-install
.PHONY: check-versions check-lowest check-newest

run: .venv/installed
	$(BIN)/rspn train experiment=majority seed=0 out=runs/majority --overwrite
	$(BIN)/rspn export runs/majority runs/majority.xlsx --overwrite

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'not slow'

test-all: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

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

check-versions: check-lowest check-newest

# The floors are pinned exactly, so two that conflict fail. Our own tools would need newer ones.
check-lowest:
	uv venv -q --clear --seed --python '$(LOWEST_PYTHON)' $(VERSIONS)/lowest
	uv pip compile -q --python $(VERSIONS)/lowest --resolution lowest-direct --no-deps \
		pyproject.toml --extra gymnasium --extra onnx --extra postgresql >$(VERSIONS)/floors.txt
	printf '%s\n' import-linter mypy ruff zensical >$(VERSIONS)/tools.txt
	uv pip install -q --python $(VERSIONS)/lowest -e '.[dev]' \
		--constraints $(VERSIONS)/floors.txt --excludes $(VERSIONS)/tools.txt
	$(VERSIONS)/lowest/bin/python -m pytest -q $(TESTS)

# A deprecation that points at our own code is an error.
check-newest:
	uv venv -q --clear --seed --python '$(NEWEST_PYTHON)' $(VERSIONS)/newest
	uv pip install -q --python $(VERSIONS)/newest -e '.[dev]'
	$(VERSIONS)/newest/bin/python -m pytest -q $(TESTS) \
		-o filterwarnings="$$(printf 'error::%sWarning:(rspn|databots)\n' Deprecation Future)"

# StatsForecast asks for an older pandas, which its models do not need.
bench: .venv/installed
	$(BIN)/pip install -q -c constraints.txt -e ".[bench]"
	$(BIN)/pip install -q --no-deps statsforecast coreforecast utilsforecast fugue triad adagio
	$(BIN)/pip install -q cloudpickle fsspec narwhals
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@
