PYTHON ?= python3
BIN := .venv/bin
PROJECTS := $(wildcard plugins/*) examples/skin_lesion

.PHONY: install demo test lint docs

install: .venv/installed

.venv/installed: pyproject.toml $(addsuffix /pyproject.toml,$(PROJECTS))
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "reliaudit needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check -e '.[dask,dev]' $(addprefix -e ,$(PROJECTS))
	touch $@

demo: install
	$(BIN)/reliaudit run examples/skin_lesion/protocol.yaml

# The workers share the cores between them, so each takes one thread. Many tests start a new interpreter, which
# would compile everything again if no bytecode were kept.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict
