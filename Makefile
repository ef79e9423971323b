PYTHON ?= python3
VENV = .venv
BIN = $(VENV)/bin

.PHONY: run test test-lowest lint demo bench q2ded clean

run: $(VENV)/.run
	$(BIN)/q2sentry serve $(ARGS)

demo: $(VENV)/.run
	$(BIN)/q2sentry demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/python -m compileall -q sidecar  # Many tests start the program, and each would compile it.
	$(BIN)/pytest --numprocesses 2 $(ARGS)

# The tests that lean most on libraries, under the lowest versions that pyproject.toml allows.
# `make test-lowest LOWEST_TESTS=tests` runs them all.
LOWEST = build/lowest
LOWEST_TESTS ?= tests/cli/test_settings.py tests/hits/test_tally.py tests/movement/test_estimators.py \
	tests/movement/test_model_file.py tests/hits/test_route.py tests/web/test_api.py \
	tests/service/test_version_1.py

test-lowest: $(LOWEST)/.dev
	$(LOWEST)/bin/pytest --numprocesses 2 $(LOWEST_TESTS)

$(LOWEST)/.dev: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n '/^dependencies/,/^dev/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --constraint $(LOWEST)/pins.txt --editable '.[dev]'
	touch $@

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(MAKE) -C server_plugin

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/run.py $(ARGS)

# Debian's Quake 2 server and client, unpacked into .lab for the tests, the demo and the benchmarks.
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
