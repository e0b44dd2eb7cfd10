PYTHON ?= python3
BIN := .venv/bin
TEST_WORKERS ?= 2

.PHONY: serve test check bench lock

serve: .venv/.serve
	$(BIN)/logitd serve

# The tests start hundreds of processes. Each should find the source compiled, and leave no BLAS thread spinning.
test: .venv/.dev
	PYTHONDONTWRITEBYTECODE= OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest --numprocesses $(TEST_WORKERS)

check: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable '.[bench]'
	$(BIN)/python benchmarks/all.py

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --output-file requirements-dev.txt pyproject.toml
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra onnx --extra dask --constraint requirements-dev.txt --output-file requirements.txt pyproject.toml

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.serve: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.txt --editable '.[onnx]'
	touch $@

.venv/.dev: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable '.[dev,onnx,dask]'
	touch $@
