PYTHON ?= python3
BIN := .venv/bin
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: build demo test test-oldest lint docs bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

# An editable install: maturin compiles the core in release mode.
.venv/runtime: pyproject.toml $(shell find Cargo.* rust -type f) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml $(shell find Cargo.* rust -type f) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/runtime

build: .venv/runtime

demo: .venv/runtime
	$(BIN)/omicmr demo

test: .venv/dev
	cargo test --release --package omicmr-core
	$(BIN)/pytest --numprocesses auto --dist loadfile

# The wheel, with the least version of each dependency that pyproject.toml allows.
test-oldest: .venv/dev
	rm -rf target/oldest
	$(PYTHON) -m venv target/oldest
	$(BIN)/maturin build --quiet --release --out target/oldest
	$(BIN)/python .ci/oldest.py > target/oldest/versions.txt
	target/oldest/bin/pip install --quiet --constraint target/oldest/versions.txt "$$(ls target/oldest/*.whl)[test]"
	target/oldest/bin/pytest --numprocesses auto --dist loadfile

lint: .venv/dev
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/dev
	$(BIN)/python docs/reference.py
	$(BIN)/zensical build --clean --strict

# A forced OpenBLAS kernel would slow the baselines and flatter the ratios. An installed package has its bytecode.
bench: .venv/dev
	$(BIN)/python -m compileall -q python
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benches $(ONLY)
