# `make demo` and `make test` need only Python 3.11 or later. They use uv when it is on PATH.
PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# Many tests wait for other processes, so three at once keep even two cores busy.
JOBS ?= 3
PYTEST = $(BIN)/pytest -q --numprocesses $(JOBS) --dist worksteal

ifneq ($(shell command -v uv),)
new_venv = uv venv --quiet --python $(PYTHON) $(1)
install = uv pip install --quiet --compile-bytecode --python $(1)/bin/python
else
new_venv = $(PYTHON) -m venv $(1)
install = $(1)/bin/python -m pip install --quiet --disable-pip-version-check
endif

.PHONY: help demo quick test test-slurm lint format check-install bench lock

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1\t\2/p' Makefile | expand -t 22

demo: .venv-demo/ready ## Run the dashboard on a sandbox fleet (PORT=8000)
	@exec .venv-demo/bin/pcsdash demo --port $(PORT)

quick: JOBS = 2
quick: .venv/ready ## Run the tests that need no servers or browser, in about a minute
	$(PYTEST) -m quick

test: .venv/ready ## Run every test on SQLite, then those that use a database on PostgreSQL
	$(PYTEST)
	$(PYTEST) --database postgres -m database

test-slurm: SUITE ?= forky
test-slurm: .venv/ready ## Compare with Slurm 26.05 (SUITE=trixie: 24.11), on every value. Builds it as root
	root=$$(.ci/slurm-root $(SUITE)) && CI=true $(BIN)/pytest -q -s --slurm-root "$$root" --every-value \
		tests/*/test_against_slurm*.py tests/filters/bench/test_against_slurm.py

lint: .venv/ready ## Check style, types, layers and migrations
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(isolated) $(BIN)/mypy
	$(isolated) $(BIN)/python manage.py check --fail-level WARNING
	$(isolated) $(BIN)/python manage.py makemigrations --check --dry-run

# These load the settings, and must not touch the developer's own data.
isolated := PCSDASH_DATA_DIR=.venv/data DATABASE_URL= REDIS_URL=

format: .venv/ready ## Format the code
	$(BIN)/ruff check --fix --select I
	$(BIN)/ruff format

check-install: .venv/ready ## Try the demo as installed from a wheel, and from the last commit by git
	set -e; out=$$(mktemp -d); trap 'rm -rf "$$out"' EXIT; \
	$(BIN)/uv build --quiet --out-dir $$out; \
	for source in $$out/*.whl "git+file://$(CURDIR)"; do \
		$(BIN)/uv venv --quiet --clear --python $(BIN)/python $$out/venv; \
		$(BIN)/uv pip install --quiet --python $$out/venv --constraint requirements.lock "$$source"; \
		$(BIN)/pytest -q tests/cli/test_demo.py --installed=$$out/venv/bin/pcsdash; \
	done

bench: .venv/ready ## Measure speed and memory on PostgreSQL and Redis (ARGS=--help)
	$(BIN)/python -m benchmarks $(ARGS)

lock: ## Pin the dependencies of pyproject.toml (ARGS=--upgrade). Needs uv
	PATH="$$PATH:$(BIN)" uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock $(ARGS)

.venv/ready: EXTRAS := [dev]
.venv/ready .venv-demo/ready: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "pcsdash needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.11"; exit 1; }
	@echo "Installing into $(@D)..."
	@rm -rf $(@D)
	@$(call new_venv,$(@D))
	@$(call install,$(@D)) --constraint requirements.lock --editable '.$(EXTRAS)'
	@touch $@
