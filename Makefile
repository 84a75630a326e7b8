PYTHON ?= python3
VENV ?= .venv
DEMO_DEVICE ?= rtx-3090
PYTEST_FLAGS ?= -q -n 2

BIN := $(VENV)/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
HAS_DEVICE := $(BIN)/python -c 'import sys, wgprune; sys.exit(not wgprune.devices().live)'
apt_install = $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1)

.PHONY: demo test lint opencl

demo: opencl
	$(BIN)/wgprune rank transpose --device $(DEMO_DEVICE) --top 10
	@echo
	$(BIN)/wgprune tune transpose

test: $(VENV)/dev-installed opencl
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

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	@if ! $(PYTHON) -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then \
		echo "This Python cannot create environments: installing Debian's python3-venv."; \
		$(call apt_install,python3-venv); \
	fi
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/dev-installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/installed
