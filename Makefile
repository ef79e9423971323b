PYTHON ?= python3
VENV = .venv
BIN = $(VENV)/bin

.PHONY: run test lint demo bench q2ded clean

run: $(VENV)/.run
	$(BIN)/q2sentry serve $(ARGS)

demo: $(VENV)/.run
	$(BIN)/q2sentry demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(MAKE) -C server_plugin

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/run.py $(ARGS)

# Debian's Quake 2 server, unpacked into .lab for the tests, the demo and the benchmarks.
q2ded: $(VENV)/.run
	$(BIN)/python -m q2lab.debian .lab

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("q2sentry needs Python 3.11 or later: set PYTHON=" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.run

clean:
	rm -rf $(VENV) .lab build dist benchmarks/out
