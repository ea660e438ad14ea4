# Each target sets up what it needs in $(VENV). `make help` lists them.
VENV ?= .venv
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && { echo $$python; break; }; done)

BIN := $(VENV)/bin
RUNTIME := $(VENV)/.has-runtime
TEST_TOOLS := $(VENV)/.has-test
LINT_TOOLS := $(VENV)/.has-lint
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

STORE_FLAG = $(if $(STORE),--store "$(STORE)")
OUT_FLAG = $(if $(OUT),--out "$(OUT)")
DAY_FLAG = $(if $(DAY),--day "$(DAY)")
needs = $(if $($1),,$(error Say $2: make $@ $1=$3))

.DEFAULT_GOAL := help
.PHONY: help demo report ingest analyze email check test lint bench docs pins
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile
	@printf '\nOptional: STORE=folder OUT=folder DAY=yesterday ARGS="any other flags"\n'

demo: $(RUNTIME) ## Write a report on made-up traffic
	@$(BIN)/cacheleak demo $(OUT_FLAG) $(ARGS)

report: $(RUNTIME) ## Run the whole job on LOGS=...; without LOGS, render the latest analysis again
	@$(BIN)/cacheleak $(if $(LOGS),run $(LOGS) $(DAY_FLAG),report) $(STORE_FLAG) $(OUT_FLAG) $(ARGS)

ingest: $(RUNTIME) ## Read LOGS=... into the store
	@$(call needs,LOGS,which logs to read,logs/)
	@$(BIN)/cacheleak ingest $(LOGS) $(DAY_FLAG) $(STORE_FLAG) $(ARGS)

analyze: $(RUNTIME) ## Find the leaks in the stored requests
	@$(BIN)/cacheleak analyze $(DAY_FLAG) $(STORE_FLAG) $(ARGS)

email: $(RUNTIME) ## Email the rendered report, TO=... or as cacheleak.toml says
	@$(BIN)/cacheleak send $(addprefix --email-to ,$(TO)) $(OUT_FLAG) $(ARGS)

check: $(RUNTIME) ## Measure the stable prefix of the runs in FILE=...
	@$(call needs,FILE,which runs to check,runs.jsonl)
	@$(BIN)/cacheleak check "$(FILE)" $(ARGS)

test: $(TEST_TOOLS) ## Run the tests
	$(BIN)/python -m pytest $(ARGS)

lint: $(TEST_TOOLS) $(LINT_TOOLS) ## Check the style, the types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(TEST_TOOLS) ## Time the jobs beside a bare json.loads loop
	$(BIN)/python -m tests.benchmarks $(ARGS)

docs: $(TEST_TOOLS) ## Write docs/commands.md from the commands' help
	$(BIN)/python -m tests.docs.command_reference

pins: $(BIN)/python ## Pin every dependency in constraints.txt; ARGS=--upgrade takes the newest releases
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make pins" --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(if $(PYTHON),,$(error Needs Python 3.11 or later. Install it, or name it: make PYTHON=/path/to/python))
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing cacheleak into $(VENV)"
	@$(INSTALL) .
	@touch $@

$(TEST_TOOLS) $(LINT_TOOLS): $(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing cacheleak and its $* tools into $(VENV)"
	@$(INSTALL) '.[$*]'
	@touch $@ $(RUNTIME)
