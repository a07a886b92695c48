# Other Pythons, installed into .runtimes with micromamba and npm. tools/runtimes.py says how each is started.

RUNTIMES := .runtimes
CONDA_ENVIRONMENTS := $(addprefix $(RUNTIMES)/,micropython cpython3.10 cpython3.14 cpython3.14t pypy rocm)
PLUGIN_STAMPS := $(RUNTIMES)/cpython3.14t.plugin $(RUNTIMES)/pypy.plugin

PACKAGES.micropython := micropython=1.29.0
PACKAGES.cpython3.10 := python=3.10
PACKAGES.cpython3.14 := python=3.14
PACKAGES.cpython3.14t := python-freethreading=3.14 pip
PACKAGES.pypy := pypy3.9 pip
PACKAGES.rocm := hip-runtime-amd=6.3.3 # no Python: its hiprtc compiles the kernels for AMD's GPUs
PACKAGES.npm := pyodide@314.0.8 @micropython/micropython-webassembly-pyscript@1.27.0

export PATH := $(PATH):$(CURDIR)/$(RUNTIMES)/micropython/bin

.PHONY: runtimes runtime-plugins mpy browser

runtimes: $(CONDA_ENVIRONMENTS:=.stamp) $(RUNTIMES)/npm.stamp

runtime-plugins: $(PLUGIN_STAMPS)

mpy: $(if $(shell command -v mpy-cross),,$(RUNTIMES)/micropython.stamp)
	$(PYTHON) -m tools.boards mpy build/mpy

browser: $(VENV)/dev.stamp $(VENV)/native.stamp $(RUNTIMES)/npm.stamp
	$(BIN)/python examples/browser/build.py --pyodide $(RUNTIMES)/npm/node_modules/pyodide --site build/browser
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory build/browser $(ARGS)

$(CONDA_ENVIRONMENTS:=.stamp): $(RUNTIMES)/%.stamp:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(RUNTIMES)/$*" --channel conda-forge $(PACKAGES.$*)
	@touch $@

$(RUNTIMES)/npm.stamp: tools/runtimes.mk
	npm install --silent --prefix $(RUNTIMES)/npm $(PACKAGES.npm)
	@touch $@

# From a copy, since pip leaves its build products beside the sources.
$(PLUGIN_STAMPS): $(RUNTIMES)/%.plugin: $(RUNTIMES)/%.stamp $(NATIVE_SOURCES)
	@echo "Building the native plugin for $*"
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
		tar -cf - $(NATIVE_SOURCES) | tar -xf - -C "$$copy" && \
		CC="$(CC)" $(RUNTIMES)/$*/bin/python -m pip install --quiet --root-user-action ignore "$$copy/native"
	@touch $@
