# Each target first sets up what it needs. ARGS goes to pytest: make test ARGS="-k fork"

NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for python in python3 python3.15 python3.14 python3.13 python3.12 python3.11; \
	do $$python -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$python && break; done)
VENV := .venv
BIN := $(VENV)/bin
CYTHON := $(shell find pufast -name '*.pyx' -o -name '*.px[di]')
HEADERS := $(shell find pufast -name '*.h')

.PHONY: demo test docs lint bench build sanitize

demo: build
	@$(BIN)/python -m examples.demo

test: build
	$(BIN)/python -m pytest $(ARGS)

docs: build
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env docs build/docs
	@echo "The manual is in build/docs/index.html."

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@echo cython-lint && PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(CYTHON) \
		tests/kernels/extension/*.pyx
	$(BIN)/mypy

# adelie needs NumPy 1, so it meets the other peers again in an environment of its own.
bench: build $(VENV)/.bench
	$(BIN)/python -m pytest bench $(ARGS)
	-$(MAKE) $(VENV)/adelie/.installed
	[ ! -f $(VENV)/adelie/.installed ] || $(VENV)/adelie/bin/python -m pytest \
		bench/speed/test_speed.py -k "(adelie or cholesky or auto) and 500" $(ARGS)

sanitize: $(VENV)/.dev
	.ci/sanitize $(ARGS)

build: $(VENV)/.built

$(BIN)/pip:
	$(if $(PYTHON),,$(error pufast needs Python 3.11 or later; pass PYTHON=/path/to/it))
	$(PYTHON) -m venv $(VENV)

# An editable install compiles in place, so it also counts as a build.
$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV) and compiling; this takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[dev]"
	@touch $@ $(VENV)/.built

$(VENV)/.bench: pyproject.toml | $(VENV)/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[bench]"
	@touch $@

$(VENV)/adelie/.installed: pyproject.toml | $(VENV)/.dev
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check \
		adelie ipython "numpy<2" narwhals pandas pytest-benchmark scikit-learn tqdm
	@touch $@

# setuptools does not notice a change of flags, so a new setup.py forces the build.
$(VENV)/.built: setup.py $(CYTHON) $(HEADERS) | $(VENV)/.dev
	$(if $(shell find $^ -newer $@ 2>&1),$(BIN)/python setup.py --quiet build_ext \
		--inplace $(if $(shell find setup.py -newer $@ 2>&1),--force))
	@touch $@
