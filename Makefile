# Each target first sets up what it needs in .venv. See docs/development.md.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

NATIVE_SOURCES := $(shell find native -name build -prune -o -name '*.egg-info' -prune -o \
	-type f \( -name '*.[ch]' -o -name '*.inc' -o -path '*/preludes/*' -o -name '*.py' -o -name '*.toml' \
	-o -name 'LICENSE-*' \) -print)
# mypy reads a stub in place of its source, so these need a run of their own. What they load lazily is Any there.
SHADOWED = $(patsubst %.pyi,%.py,$(shell find portable -name '*.pyi'))
PYTHON_HEADERS = $$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')

.PHONY: demo test test-runtimes test-full fuzz lint generated

demo: $(VENV)/demo.stamp $(VENV)/native.stamp
	$(BIN)/python examples/semantic_search.py $(ARGS)

test: $(VENV)/dev.stamp $(VENV)/native.stamp
	$(PYTEST) -m "not slow and not runtimes" $(ARGS)

test-runtimes: $(VENV)/dev.stamp $(VENV)/native.stamp runtimes runtime-plugins
	$(PYTEST) -m runtimes $(ARGS)

test-full: lint $(VENV)/native.stamp runtimes runtime-plugins
	HYPOTHESIS_PROFILE=thorough $(PYTEST) $(ARGS)
	$(MAKE) test-platforms-full

fuzz: $(VENV)/fuzz.stamp $(VENV)/native.stamp
	$(BIN)/python -m fuzz $(or $(ARGS),all)

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --cache-dir .mypy_cache/shadowed --follow-imports silent --no-warn-return-any $(SHADOWED)

generated: $(VENV)/dev.stamp
	$(BIN)/python -m tools.stubs
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tools.onnx_coverage
	$(BIN)/python -m tools.boards manifest
	$(BIN)/python -m benchmarks.headline

# Two runs of pip must not share an environment at once.
.NOTPARALLEL:

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/singe.stamp: pyproject.toml | $(BIN)/python
	$(INSTALL) "pip>=25.1" # for dependency groups
	$(INSTALL) --editable .
	@touch $@

$(VENV)/demo.stamp $(VENV)/dev.stamp $(VENV)/fuzz.stamp: $(VENV)/%.stamp: $(VENV)/singe.stamp
	$(INSTALL) --group $*
	@touch $@

$(VENV)/native.stamp: $(NATIVE_SOURCES) | $(VENV)/singe.stamp
	@if echo '#include <Python.h>' | $(CC) -I"$(PYTHON_HEADERS)" -E - >/dev/null 2>&1; then \
		echo "Building the native plugin, which takes a minute or two"; \
		$(INSTALL) --editable ./native && touch $@; \
	else \
		echo "No C compiler ($(CC)) with Python's headers was found, so singe will run in pure Python."; \
	fi

include tools/runtimes.mk
include platforms.mk
