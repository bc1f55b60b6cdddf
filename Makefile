PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test lint install java bench clean

# Generate a small corpus, run the whole job in local mode, and print the papers nearest to one of them.
run: java install build/sample/metadata.csv
	$(BIN)/walkvec run build/sample build/out --config conf/cord19.toml
	@echo; echo "Nearest to: $$(sed -n 2p build/sample/metadata.csv | cut -d, -f3-)"
	@$(BIN)/walkvec similar build/out p0000000

test: java install
	$(BIN)/pytest $(TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make bench ARGS="--quick", or ARGS="training walking" for some of the suites.
bench: java install
	$(BIN)/python -m benchmarks $(ARGS)

install: $(VENV)/.installed

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || \
		{ echo "Java was not found. Spark needs Java 17: install it, or point JAVA_HOME at it." >&2; exit 2; }

clean:
	rm -rf build dist

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

build/sample/metadata.csv: | install
	rm -rf build/sample
	$(BIN)/walkvec sample build/sample
