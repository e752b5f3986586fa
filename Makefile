PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --constraint requirements.lock
# Where PyTorch's CPU build comes from. Empty takes the default build without asking.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
# One process for each core. A file's tests stay together, since they share its fixtures.
PYTEST := $(BIN)/python -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile \
  --no-loadscope-reorder
WITH_TOOLS := PATH="$(PATH):$(CURDIR)/build/tools/bin"

.PHONY: run test test-servers test-plain lint lint-js messages lock

# Extra options go in ARGS, as in: make run ARGS="--lan"
run: .venv/.product
	@exec $(BIN)/smearlab up $(ARGS)

test: .venv/.dev
	$(PYTEST) $(ARGS)

# The tests that store something, again on PostgreSQL, Redis and S3, and those marked `needs`.
# Needs .ci/install-tools.
test-servers: .venv/.dev node_modules/.package-lock.json
	$(WITH_TOOLS) $(BIN)/python -m benchmarks.harness.servers $(PYTEST) $(ARGS)

# The main job on a wheel without extras, installed outside the checkout.
test-plain: .venv/.dev
	$(BIN)/python -m pytest --plain-install tests/test_plain_install.py $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DATABASE_URL=sqlite://:memory: $(BIN)/smearlab makemigrations --check --dry-run

# Needs Node, which the product does not.
lint-js: node_modules/.package-lock.json
	npm run --silent lint
	npm test --silent

# Needs GNU gettext. The compiled catalogue is committed, so nothing else does.
messages: .venv/.dev
	$(BIN)/smearlab makemessages --locale fr --no-location --no-obsolete --no-wrap \
	  --ignore build --ignore node_modules --ignore tests --ignore benchmarks --ignore docs
	cd labsite && ../$(BIN)/smearlab compilemessages

# Pins the newest versions that pyproject.toml allows.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --editable ".[learn,dev]"
	build/lock/bin/pip freeze --all --exclude-editable --exclude pip > requirements.lock

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund --loglevel=error

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Smearlab needs Python 3.11 or later. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The default build brings 5 GB of CUDA libraries, which only an NVIDIA GPU can use.
.venv/.torch: requirements.lock | $(BIN)/pip
	@if nvidia-smi --list-gpus > /dev/null 2>&1; then \
	  echo "PyTorch: the default build, for this NVIDIA GPU."; \
	elif timeout 4 $(BIN)/python -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' \
	    "$(TORCH_INDEX)/torch/" 2> /dev/null \
	  && $(PIP_INSTALL) --no-deps --index-url "$(TORCH_INDEX)" torch torchvision; then \
	  echo "PyTorch: the CPU build."; \
	else \
	  echo "PyTorch: the default build, as the CPU build is not to be had. It also runs on a CPU."; \
	fi
	@touch $@

# The lock file is given as constraints, so each platform takes only the packages it needs.
.venv/.product: pyproject.toml .venv/.torch
	$(PIP_INSTALL) --editable ".[learn]"
	@touch $@

.venv/.dev: pyproject.toml .venv/.torch
	$(PIP_INSTALL) --editable ".[learn,dev]"
	@touch .venv/.product $@
