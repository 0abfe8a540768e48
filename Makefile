PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint format docs clean

demo: $(VENV)/.bmod
	$(BIN)/bmod sample examples/short/counts.bmod --seed 1

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses=auto --dist=loadfile

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.lint
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: $(VENV)/.bmod
	$(BIN)/python -X utf8 docs/list_functions.py > docs/functions.md

clean:
	rm -rf $(VENV) build dist *.egg-info .*_cache

$(VENV)/.bmod: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.bmod
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
