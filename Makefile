VENV ?= .venv
PYTHON ?= python3
BIN := $(VENV)/bin

.PHONY: run test lint docs site install

run: install
	$(BIN)/twin run --channel raytrace

# Two processes fill two cores, so NumPy gets no further threads. Many tests start Python anew, and
# would compile twin each time if its bytecode were not kept.
test: install
	OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Everything in the repository that a program writes, other than benchmark figures.
docs: install
	$(BIN)/python scripts/build_scenes.py
	$(BIN)/python scripts/build_options.py
	$(BIN)/python scripts/regenerate.py

# The manual as a web site, in site/.
site: install
	$(BIN)/mkdocs build --strict --quiet

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
