# Every target sets up what it needs in .venv. On Windows, use the pip commands in the README.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lab test lint bench scorecard

demo: .venv/installed
	$(BIN)/featrank demo

lab: .venv/installed
	$(BIN)/jupyter lab notebooks

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/peers
	$(BIN)/python -m tests.benchmarks.speed $(ONLY)

scorecard: .venv/peers
	$(BIN)/python -m tests.benchmarks.scorecard

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv/peers: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,peers]"
	touch $@
