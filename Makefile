PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: setup demo test lint data train bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/floodvit demo

test: $(READY)
	$(BIN)/pytest $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

data: $(READY)
	$(BIN)/floodvit data $(ARGS)

# With no DATA, train downloads Sen1Floods11 as `make data` does.
train: $(READY)
	$(BIN)/floodvit train $(DATA) $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)
