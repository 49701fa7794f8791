PYTHON ?= python3
BIN := .venv/bin
LAYERS := compat schemas processors inputs streams client web api cli testing

.PHONY: demo test test-long lint local docs site bench-gate bench-patterns bench-files

demo: .venv/installed
	@$(BIN)/trackrecord demo

test: .venv/installed-dev lint site
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

test-long: .venv/installed-dev
	$(BIN)/pytest -m long

# mypy cannot follow package-dir, so it gets a folder of links laid out as the installed package.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p build/types/trackrecord
	@for layer in $(LAYERS); do ln -sfn ../../../$$layer build/types/trackrecord/$$layer; done
	$(BIN)/mypy -p trackrecord -p deploy -p benchmarks -p examples -m docs.generate

local: .venv/installed
	@exec $(BIN)/python -m deploy.local.run

# These start a Kafka of their own, and run for up to an hour. ARGS=--help lists their flags.
.PHONY: bench chaos bench-failover bench-memory bench-busy
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

chaos: .venv/installed-dev
	$(BIN)/python -m benchmarks.chaos $(ARGS)

bench-failover: .venv/installed-dev
	$(BIN)/python -m benchmarks.failover $(ARGS)

bench-memory: .venv/installed-dev
	$(BIN)/python -m benchmarks.memory $(ARGS)

bench-busy: .venv/installed-dev
	$(BIN)/python -m benchmarks.busy_agents $(ARGS)

.PHONY: bench-up
bench-up: .venv/installed-dev
	$(BIN)/python -m benchmarks.up $(ARGS)

.PHONY: bench-alerts
bench-alerts: .venv/installed
	@$(BIN)/pip install --quiet --disable-pip-version-check -e '.[bench]'
	$(BIN)/python -m benchmarks.alerts $(ARGS)

bench-files: .venv/installed-dev
	$(BIN)/python -m benchmarks.big_files $(ARGS)
	$(BIN)/python -m benchmarks.refusals

.PHONY: bench-loops
bench-loops: .venv/installed
	$(BIN)/python -m benchmarks.loops $(ARGS)

bench-gate: .venv/installed
	$(BIN)/python -m benchmarks.gate

bench-patterns: .venv/installed
	$(BIN)/python -m benchmarks.patterns

# Rewrites the JSON Schemas and the reference pages from the models, and Grafana's JSON.
docs: .venv/installed
	$(BIN)/python docs/generate.py
	$(BIN)/python -m deploy.grafana.generate

# The manual, in build/site. A broken link or anchor, or a page that the menu lacks, fails it.
site: .venv/installed-dev
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "trackrecord needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing trackrecord into .venv ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing trackrecord and its test tools into .venv ..."
	@$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@ .venv/installed
