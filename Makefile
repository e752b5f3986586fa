PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --constraint requirements.lock
# Where PyTorch's CPU build comes from. Empty takes the default build without asking.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
# One process for each core. A file's tests stay together, since they share its fixtures.
PYTEST := $(BIN)/python -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile \
  --no-loadscope-reorder
WITH_TOOLS := PATH="$(PATH):$(CURDIR)/build/tools/bin"

.PHONY: run test test-servers test-plain test-browsers test-containers test-windows windows
.PHONY: lint lint-js messages lock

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

# The main job in Firefox and WebKit, in containers, and under Wine. Each needs .ci/install-tools,
# and the last two need root.
test-browsers: .venv/.dev
	$(BIN)/python -m pytest tests/platforms/test_browsers.py $(ARGS)

test-containers: .venv/.dev build/debian.tar
	$(WITH_TOOLS) $(BIN)/python -m pytest --exitfirst tests/platforms/test_containers.py $(ARGS)

test-windows: .venv/.dev build/wine/.ready
	$(BIN)/python -m pytest --exitfirst tests/platforms/test_windows.py $(ARGS)

# The offline package for Windows, in dist/. Needs micromamba.
windows: .venv/.dev
	$(BIN)/python -m windows dist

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

# What the stand-ins for the stack's four base images are made from.
build/debian.tar:
	.ci/debian-root bookworm $@.partial --format=tar --variant=essential \
	  --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
	  --include=caddy,passwd,postgresql,python-is-python3,python3-pip,redis-server,wget
	mv $@.partial $@

# The packages are only unpacked. All that Wine needs of their set-up is zlib, marked as its own.
build/wine/.ready: ZLIB = build/wine/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll
build/wine/.ready:
	rm -rf build/wine
	.ci/debian-root trixie build/wine --variant=extract --include=base-files,dash,libc-bin,wine64
	cp build/wine/usr/x86_64-w64-mingw32/lib/zlib1.dll $(ZLIB)
	printf 'Wine builtin DLL\0' | dd of=$(ZLIB) bs=1 seek=64 conv=notrunc status=none
	touch $@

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
