# Every target sets up what it needs in $(VENV). Needs Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Neighbouring tests share processes, so each worker takes a run of them.
PYTEST := -m pytest --numprocesses 3 --dist worksteal

VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' sidecar/__init__.py)
REVISION ?= $(shell git describe --always --dirty --abbrev=12 --exclude='*')
IMAGE ?= grpc-health-sidecar:$(VERSION)
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test test-lowest test-newest lint lint-builds tools interop e2e e2e-kind bench soak \
	bytecode peak fuzz generate dashboard lock audit image release publish clean

demo: $(VENV)/.runtime
	@$(BIN)/grpc-health-sidecar demo --rounds 1 $(ARGS)
	@echo "Next, try it on an app of your own: $(BIN)/grpc-health-sidecar doctor --target HOST:PORT"

test: $(VENV)/.dev
	$(BIN)/python $(PYTEST) $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The outside programs that lint-builds, interop and bench run.
tools:
	.ci/install-tools

lint-builds:
	actionlint .github/workflows/*.yaml
	hadolint Dockerfile

interop: $(VENV)/.dev
	$(BIN)/python $(PYTEST) tests/interop $(ARGS)

# Needs a cluster in KUBECONFIG and the images on it: see CONTRIBUTING.md.
# The busy-node tests need the node to themselves. Exit 5 means that ARGS chose none of a run's tests.
BUSY_NODE := $(wildcard tests/e2e/test_busy_node.py)
OR_NONE_CHOSEN = $(if $(ARGS),|| test $$? = 5)
e2e: $(VENV)/.dev
	$(BIN)/python $(PYTEST) --dist loadfile tests/e2e $(addprefix --ignore=,$(BUSY_NODE)) $(ARGS) $(OR_NONE_CHOSEN)
ifneq ($(BUSY_NODE),)
	$(BIN)/python -m pytest $(BUSY_NODE) $(ARGS) $(OR_NONE_CHOSEN)
endif

e2e-kind:
	.ci/e2e-kind

# An installed package comes compiled. Compiling it at each start would add to time and memory.
bytecode: $(VENV)/.dev
	$(BIN)/python -m compileall -q sidecar

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.bench $(ARGS)
	$(BIN)/python benchmarks/probe_cpu.py
	$(BIN)/python -m benchmarks.audit

SOAK_SECONDS ?= 600
soak: bytecode
	$(BIN)/python -m tests.soak --seconds=$(SOAK_SECONDS) $(ARGS)

# The peak memory with every check at its limit at once.
peak: bytecode
	$(BIN)/python -m tests.soak.peak $(ARGS)

FUZZ_SECONDS ?= 120
fuzz: $(VENV)/.dev
	$(PIP) --require-hashes -r requirements/fuzz.txt
	$(BIN)/python -m tests.fuzz -max_total_time=$(FUZZ_SECONDS) -verbosity=0 $(ARGS)

# Rewrites what follows from the settings' declarations and the chart's values.
generate: $(VENV)/.dev
	$(BIN)/python -m tools.generate

dashboard:
	.tools/bin/python-with-grafana tools/dashboard.py >charts/grpc-health-sidecar-monitoring/dashboard.json

# The tests on the oldest version of each dependency that pyproject.toml allows.
test-lowest: $(VENV)/.dev
	$(PYTHON) -m venv --clear $(VENV)-lowest
	$(BIN)/uv pip compile --quiet --python $(VENV)-lowest --resolution lowest-direct pyproject.toml -o $(VENV)-lowest/lowest.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)-lowest -r $(VENV)-lowest/lowest.txt --group dev --editable .
	$(VENV)-lowest/bin/python $(PYTEST) $(ARGS)

# The server's tests on the newest aiohttp that pyproject.toml allows.
test-newest: $(VENV)/.dev
	$(PYTHON) -m venv --clear $(VENV)-newest
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)-newest --refresh-package aiohttp --group dev --editable .
	$(VENV)-newest/bin/python $(PYTEST) tests/server tests/listener $(ARGS)

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header
lock: $(VENV)/.dev
	$(COMPILE) $(ARGS) pyproject.toml -o requirements/runtime.txt
	$(COMPILE) $(ARGS) --group build -o requirements/build.txt
	$(COMPILE) $(ARGS) --group fuzz -o requirements/fuzz.txt
	$(COMPILE) $(ARGS) --group release --group build -c requirements/build.txt -o requirements/release.txt
	$(COMPILE) $(ARGS) --group dev -c requirements/runtime.txt -c requirements/build.txt -o requirements/dev.txt

RELEASE := $(VENV)-release
audit: $(RELEASE)/.tools
	$(RELEASE)/bin/pip-audit --strict --disable-pip -r requirements/runtime.txt -r requirements/build.txt

image:
	docker build --build-arg REVISION=$(REVISION) --tag $(IMAGE) .
	docker build --build-arg REVISION=$(REVISION) --tag $(IMAGE)-minimal --target minimal .

# Needs helm. The SBOM lists an environment that holds what the image's does.
DIST ?= dist
CHARTS := $(dir $(wildcard charts/grpc-health-sidecar*/Chart.yaml))
release: $(RELEASE)/.tools
	rm -rf $(RELEASE)/contents
	mkdir -p $(DIST) && cd $(DIST) && rm -f grpc?health?sidecar-* SHA256SUMS
	REVISION=$(REVISION) $(RELEASE)/bin/python -m build --no-isolation --outdir $(DIST)
	helm package $(CHARTS) --destination $(DIST)
	$(PYTHON) -m venv --without-pip $(RELEASE)/contents
	$(RELEASE)/bin/pip --python $(RELEASE)/contents install --quiet --require-hashes -r requirements/runtime.txt
	sed 's/^dynamic = .*/version = "$(VERSION)"/' pyproject.toml >$(RELEASE)/pyproject.toml
	$(RELEASE)/bin/cyclonedx-py environment $(RELEASE)/contents --pyproject $(RELEASE)/pyproject.toml \
	  --output-reproducible --output-file $(DIST)/grpc-health-sidecar-$(VERSION).cdx.json
	cd $(DIST) && sha256sum grpc?health?sidecar-* >SHA256SUMS

# make publish TAG=vVERSION REPOSITORY=HOST/PATH, once docker and helm are logged in there.
LOWER = $(shell echo '$(REPOSITORY)' | tr A-Z a-z)
PUSH = docker buildx build --platform linux/amd64,linux/arm64 --provenance=mode=max --sbom=true \
  --build-arg REVISION=$(REVISION) --push
publish: release
	@test "$(TAG)" = "v$(VERSION)" || { echo "TAG is '$(TAG)', but this is v$(VERSION)"; exit 2; }
	@case "$(LOWER)" in [!/]*/*) ;; *) echo "REPOSITORY must be HOST/PATH"; exit 2 ;; esac
	$(PUSH) --tag $(LOWER):$(VERSION) .
	$(PUSH) --tag $(LOWER):$(VERSION)-minimal --target minimal .
	for chart in $(DIST)/*-$(VERSION).tgz; do helm push $$chart oci://$(LOWER)/charts || exit; done

clean:
	rm -rf $(VENV) $(VENV)-* .tools dist

$(VENV)/.runtime: pyproject.toml requirements/runtime.txt requirements/build.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.13")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --require-hashes -r requirements/runtime.txt -r requirements/build.txt
	$(PIP) --no-deps --no-build-isolation --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.runtime requirements/dev.txt
	$(PIP) --require-hashes -r requirements/dev.txt
	@touch $@

$(RELEASE)/.tools: requirements/release.txt
	$(PYTHON) -m venv $(RELEASE)
	$(RELEASE)/bin/pip install --quiet --disable-pip-version-check --require-hashes -r $<
	@touch $@
