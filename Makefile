PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DOT_INPUTS := --set a0=i16:1,2,3,4,5,6,7,8 --set a8=i16:8,7,6,5,4,3,2,1 --set d1=8

.PHONY: demo test sweeps bytecode refresh lint wheel

demo: $(VENV)/installed
	mkdir -p build
	$(BIN)/ppca samples/c80/dot.p -o build/dot.s
	cat build/dot.s
	$(BIN)/ppca run samples/c80/dot.p $(DOT_INPUTS)
	$(BIN)/ppca run build/dot.s $(DOT_INPUTS)

test: bytecode
	$(BIN)/pytest -q -n auto -rs -m "not long"

sweeps: bytecode
	$(BIN)/pytest -q -n auto -rs -m long

# Many tests start a process, which would compile all this again wherever Python is told to keep no bytecode.
bytecode: $(VENV)/installed
	$(BIN)/python -m compileall -q isa sim ppca bench tests/support

refresh: $(VENV)/installed
	$(BIN)/python -m tests.passes.text_cases

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: $(VENV)/installed
	rm -rf build/lib dist
	$(BIN)/python -m build --wheel

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
