# Every target sets up what it needs in .venv. On Windows, use the pip commands in the README.
PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := tests/data/test_columns.py tests/data/test_values.py tests/data/test_user_table.py tests/test_subsets.py \
	tests/models/test_forest.py tests/models/test_boosting.py tests/models/test_own.py tests/test_pinned.py \
	tests/partitioned/test_spread.py::test_shap_and_auc_are_the_libraries_own_on_all_rows

.PHONY: demo lab test lint oldest bench scorecard

demo: .venv/installed
	$(BIN)/featrank demo

lab: .venv/installed
	$(BIN)/jupyter lab --FileContentsManager.preferred_dir=notebooks

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The bounds in pyproject.toml are promises, so the lowest versions that they allow are tried.
oldest: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/oldest --resolution lowest-direct \
		--editable ".[cluster,formats,models]" "pytest>=8" "openpyxl>=3.1.5" "polars>=1.20"
	.venv/oldest/bin/featrank demo --out .venv/oldest/reports
	.venv/oldest/bin/pytest $(QUICK_TESTS)

bench: .venv/peers
	$(BIN)/python -m tests.benchmarks.speed $(ONLY)

scorecard: .venv/peers
	$(BIN)/python -m tests.benchmarks.scorecard $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv/peers: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,peers]"
	touch $@
