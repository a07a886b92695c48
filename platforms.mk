# The plugin on other CPUs and under sanitizers. These need x86-64 Debian and micromamba. See docs/native.md.

PLATFORM_PACKAGES := clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross mingw-w64-x86-64-dev qemu-user \
	libblas3 libopenblas0-pthread libopenblas64-0-pthread
ARM_PYTHON := build/platforms/aarch64-python

.PHONY: platform-packages test-platforms test-platforms-full

# Needs root, so nothing depends on it.
platform-packages:
	apt-get update --quiet=2
	apt-get install --quiet=2 --no-install-recommends $(PLATFORM_PACKAGES) >/dev/null

test-platforms: $(VENV)/dev.stamp $(VENV)/native.stamp | $(ARM_PYTHON)/bin/python3
	$(BIN)/python -m tools.platforms $(CHECKS)

test-platforms-full: $(VENV)/dev.stamp $(VENV)/native.stamp | $(ARM_PYTHON)/bin/python3
	$(BIN)/python -m tools.platforms --full $(CHECKS)

$(ARM_PYTHON)/bin/python3:
	rm -rf $(ARM_PYTHON)
	micromamba create --yes --quiet --no-pyc --prefix "$(abspath $(ARM_PYTHON))" --platform linux-aarch64 \
		--channel conda-forge python=3.13 cffi
