PYTHON ?= python3
VENV ?= .venv
DEMO_DEVICE ?= rtx-3090
PYTEST_FLAGS ?= -q -n 2

DEMO_OUT := build/demo
LAYER := setup.py $(wildcard analyzer/capture/layer/*)
BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
HAS_DEVICE := $(BIN)/python -c 'import sys, wgprune; sys.exit(not wgprune.devices().live)'
# pip does this for all but an editable install. Under PYTHONDONTWRITEBYTECODE, every start would compile.
COMPILE := $(BIN)/python -m compileall -q analyzer
has_header = $(CC) -E -include $(1) -xc /dev/null >/dev/null 2>&1
apt_install = $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1)

.PHONY: demo test lint opencl compiler headers

demo: opencl
	rm -rf $(DEMO_OUT)
	$(BIN)/wgprune tune --out $(DEMO_OUT) -- $(BIN)/python examples/photo.py
	@echo
	$(BIN)/wgprune run --plan $(DEMO_OUT)/plan.json -- $(BIN)/python examples/photo.py
	@echo
	$(BIN)/wgprune rank $(DEMO_OUT) --device $(DEMO_DEVICE)

test: $(VENV)/dev-installed opencl headers
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Only confirmation needs a runtime, so a failure to get one stops nothing here.
opencl: $(VENV)/installed
	@if ! $(HAS_DEVICE) && command -v apt-get >/dev/null; then \
		echo "No OpenCL device works here: installing Debian's pocl-opencl-icd, which runs kernels on the CPU."; \
		$(call apt_install,pocl-opencl-icd) || echo "Could not install pocl-opencl-icd; going on without it."; \
	fi

# Only `capture` and `run` need the layer, so a failure to get a compiler stops nothing either.
compiler:
	@if ! $(call has_header,stdio.h) && command -v apt-get >/dev/null; then \
		echo "No C compiler works here: installing Debian's gcc and libc6-dev, to build the OpenCL layer."; \
		$(call apt_install,gcc libc6-dev) || echo "Could not install them; going on without."; \
	fi

headers: compiler
	@if ! $(call has_header,CL/cl_layer.h) && command -v apt-get >/dev/null; then \
		echo "Installing Debian's ocl-icd-opencl-dev, to build the tests' OpenCL programs."; \
		$(call apt_install,ocl-icd-opencl-dev) || echo "Could not install it; going on without."; \
	fi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	@if ! $(PYTHON) -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then \
		echo "This Python cannot create environments: installing Debian's python3-venv."; \
		$(call apt_install,python3-venv); \
	fi
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg $(LAYER) | $(BIN)/pip compiler
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	$(COMPILE)
	@touch $@

$(VENV)/dev-installed: setup.cfg $(LAYER) | $(BIN)/pip compiler
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(COMPILE)
	@touch $@ $(VENV)/installed
