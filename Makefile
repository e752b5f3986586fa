PYTHON ?= python3
BIN := .venv/bin
# One process for each core. A file's tests stay together, since they share its fixtures.
PYTEST := $(BIN)/python -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile \
  --no-loadscope-reorder
export PATH := $(PATH):$(CURDIR)/build/tools/bin

.PHONY: run test test-servers lint messages lock

# Extra options go in ARGS, as in: make run ARGS="--lan"
run: .venv/.installed
	@exec $(BIN)/smearlab up $(ARGS)

test: .venv/.installed
	$(PYTEST) $(ARGS)

# The tests that store something, again on PostgreSQL, Redis and S3. Needs .ci/install-tools.
test-servers: .venv/.installed
	$(BIN)/python -m benchmarks.harness.servers $(PYTEST) $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DATABASE_URL=sqlite://:memory: $(BIN)/smearlab makemigrations --check --dry-run

# Needs GNU gettext. The compiled catalogue is committed, so nothing else does.
messages: .venv/.installed
	$(BIN)/smearlab makemessages --locale fr --no-location --no-obsolete --no-wrap \
	  --ignore build --ignore node_modules --ignore tests --ignore benchmarks --ignore docs
	cd labsite && ../$(BIN)/smearlab compilemessages

# Pins the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --editable ".[dev]"
	build/lock/bin/pip freeze --all --exclude-editable --exclude pip > requirements.lock

# The lock file is given as constraints, so each platform takes only the packages it needs.
.venv/.installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Smearlab needs Python 3.11 or later. Name one with: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint requirements.lock --editable ".[dev]"
	touch $@
