# Needs Python 3.11 or newer. To choose one: make run PYTHON=python3.12
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
BENCH := build/bench
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Many tests start a process, which should not compile its modules again.
# They also wait for servers, so three workers keep two cores busy.
PYTEST := PYTHONDONTWRITEBYTECODE= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist worksteal

.PHONY: run test test-long slim slim-stacks lint install peers peers-models peers-quick bench bench-scale

# Runs the gate on the reference memory, a short simulation and the demo.
# A finding does not stop the rest, so the last page shows it; make still fails.
# The gate's options go in ARGS: make run ARGS="--seed 7"
run: $(VENV)/installed
	@status=0; \
	step() { $(BIN)/engramgate "$$@" || { status=$$?; [ $$status = 1 ] || [ $$status = 3 ] || exit $$status; }; }; \
	step gate $(ARGS); \
	step simulate --scenario sims/scenarios/short.toml --replications 20; \
	step demo; \
	step index; \
	exit $$status

test: $(VENV)/installed-dev
	$(PYTEST) -m "not long and not slim" $(ARGS)

# The self-test, the notebooks, and whole runs of commands, on real databases and servers too.
test-long: $(VENV)/installed-dev
	$(PYTEST) -m long $(ARGS)

# Installs engramgate-slim alone, runs gates in it, and checks the GitHub Action.
slim: $(VENV)/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -m slim tests/packaging $(ARGS)

# Resolves engramgate-slim beside the current releases of large agent stacks.
slim-stacks: $(VENV)/installed-dev
	$(BIN)/python tests/packaging/stacks.py

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples/http_store
	$(BIN)/lint-imports

# Gates releases of other stores, each in its own environment under build/peers/.
peers: $(VENV)/installed
	$(BIN)/python tests/peers/with_models.py
	$(BIN)/python tests/peers/run.py

peers-models: $(VENV)/installed
	$(BIN)/python tests/peers/with_models.py $(ARGS)

peers-quick: $(VENV)/installed
	$(BIN)/python tests/peers/run.py --quick

# Writes build/bench.json, or with ARGS=--brief build/bench-brief.json.
# docs/reference/evidence.md has the figures.
bench: $(BENCH)/installed
	.ci/install-postgres
	$(BENCH)/bin/python tests/benchmarks/bench.py $(ARGS)

# Writes build/bench-scale.json. It needs about 5 GB of memory and 4 GB of disk.
bench-scale: $(VENV)/installed
	$(BIN)/python tests/benchmarks/scale.py

install: $(VENV)/installed-dev

# pip is the last thing that venv makes, so a set-up that broke off is tried again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	    echo "engramgate needs Python 3.11 or newer, and $(PYTHON) is: $$($(PYTHON) -V 2>&1)." >&2; \
	    echo "Name another one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 2; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing engramgate into $(VENV); the first time takes a minute or two."
	@$(INSTALL) -e .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing engramgate and its test tools into $(VENV)."
	@$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/installed

# An environment of its own, as mem0 needs an older protobuf than constraints.txt has.
$(BENCH)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m venv $(BENCH)
	grep -v '^protobuf==' constraints.txt > $(BENCH)/constraints.txt
	$(BENCH)/bin/pip install --quiet --disable-pip-version-check -c $(BENCH)/constraints.txt -e '.[postgres]' mem0ai==2.2.1
	@touch $@
