# Each target sets up what it needs in .venv. Only Python 3.14 or newer and make are required.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test clean

demo: .venv/.benchrun
	$(BIN)/benchrun score --plugin ccip

test: .venv/.tox
	$(BIN)/python -m tox run-parallel --parallel all --parallel-live

clean:
	rm -rf .venv .tox

.venv/.created:
	@$(PYTHON) -c "import sys; sys.exit(sys.version_info < (3, 14) and 'benchrun needs Python 3.14 or newer: run make PYTHON=/path/to/python')"
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.benchrun: .venv/.created pyproject.toml
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.tox: .venv/.created
	$(BIN)/python -m pip install --quiet "tox>=4.22"
	@touch $@
