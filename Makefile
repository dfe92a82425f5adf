# A shell for every recipe, because older makes look programs up in the PATH that they started with.
SHELL := bash
PYTHON ?= python3
VENV := $(CURDIR)/.venv
READY := $(VENV)/.installed
# Sandboxes that the integration tests run side by side.
WORKERS ?= 3
ON_SANDBOXES = pytest -q tests/integration --numprocesses $(WORKERS) --dist loadfile --durations 10

export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/collections
export PYTHONPATH := $(CURDIR)/collections
# Without cached bytecode, every ansible command takes seconds longer to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test lint unit integration extended soak neighbours matrix molecule kind package dist generated demo bench forecast tuning replay programs clean
.NOTPARALLEL:

test: lint unit integration molecule

lint: $(READY)
	ruff check .
	ruff format --check .
	mypy
	ansible-lint --offline </dev/null

unit: $(READY)
	pytest -q tests/unit --numprocesses 2

integration: programs
	$(ON_SANDBOXES) -m "not extended and not soak"

extended: programs
	$(ON_SANDBOXES) -m "extended and not soak"

soak: programs
	$(ON_SANDBOXES) -m soak

# Karpenter and KAI listen on every interface, so their tests get a network that has only loopback.
neighbours: $(READY)
	python -m tools.sandbox prepare --neighbours
	python -m tools.sandbox isolated -- pytest -q tests/neighbours --numprocesses 2 --dist loadfile --durations 10

# The oldest and newest ansible-core and kubernetes.core, each on the oldest and newest Kubernetes.
matrix: $(READY)
	pytest -q tests/matrix --numprocesses 2 --durations 4

molecule: programs
	molecule test </dev/null

# Needs Docker, kind, kubectl and the internet.
kind: $(READY)
	molecule test --scenario-name kind </dev/null

package: programs
	pytest -q tests/package --numprocesses $(WORKERS) --dist loadfile --durations 10

# From the files that git tracks, as a checkout also holds its owner's inventories and credentials.
dist: $(READY)
	rm -rf dist
	mkdir -p dist/source
	set -o pipefail; git ls-files -z | tar --create --null --files-from - | tar --extract --directory dist/source
	ansible-galaxy collection build --output-path dist dist/source </dev/null
	rm -rf dist/source

generated: $(READY)
	python -m tools.generate

demo: $(READY)
	python -m tools.demo

bench: $(READY)
	python -m tools.bench $(BENCH)

forecast: programs
	python -m tools.forecast $(FORECAST)

tuning: $(READY)
	python -m tools.tuning $(TUNING)

replay: programs
	python -m tools.replay $(REPLAY)

programs: $(READY)
	python -m tools.sandbox prepare

clean:
	rm -rf $(VENV) dist .sandbox .ansible .mypy_cache .pytest_cache .ruff_cache

# uv unpacks the many files of the ansible package in seconds, where pip takes minutes.
$(READY): requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv==0.14.0
	$(VENV)/bin/uv pip install --quiet --system-certs --python $(VENV)/bin/python --requirement requirements-dev.txt
	touch $@
