PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

EXTRAS ?= s3
SOURCE := pyproject.toml $(shell find embedding_lib -name '*.py' -o -name '*.js' -o -name '*.html')

.PHONY: run test test-cluster test-spark3 test-docs test-installs test-full lint install dist tools java bench clean

# Generate a small corpus, run the whole job in local mode, and print the papers nearest to one of them.
run: java install build/sample/metadata.csv
	$(BIN)/walkvec run build/sample build/out --config conf/cord19.toml
	@echo; echo "Nearest to: $$(sed -n 2p build/sample/metadata.csv | cut -d, -f3-)"
	@$(BIN)/walkvec similar build/out p0000000

test: java install
	$(BIN)/pytest -m 'not cluster and not examples and not slow' $(TESTS)

# A real S3 server, and a real standalone cluster.
test-cluster: java install dist tools
	$(BIN)/pytest -m cluster $(TESTS)

# The main job on the oldest Spark that is supported.
test-spark3: java tools build/spark3/.installed
	build/spark3/bin/pytest tests/test_pipeline.py tests/graph tests/walks tests/ingest/test_cord19.py \
		tests/clusters/test_object_storage.py -k 'not cannot_be_used'

test-docs: java install
	$(BIN)/pytest -m examples

test-installs: java install
	$(BIN)/pytest -m slow tests/test_installs.py

# Everything, with the installs and the slow faults: killed processes, a stopped store, a full disk.
test-full: test test-cluster test-spark3 test-docs
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make bench ARGS="--quick", or ARGS="training walking" for some of the suites.
bench: java install
	$(BIN)/python -m benchmarks $(ARGS)

install: $(VENV)/.installed

# The wheel, and an environment for spark-submit's --archives. The cluster brings its own pyspark.
dist: dist/environment.tar.gz

tools: build/tools/bin/weed

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || \
		{ echo "Java was not found. Spark needs Java 17: install it, or point JAVA_HOME at it." >&2; exit 2; }

clean:
	rm -rf build dist

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

dist/environment.tar.gz: $(SOURCE) constraints.txt
	rm -rf dist build/lib build/environment
	$(PYTHON) -m venv build/environment
	build/environment/bin/pip wheel --quiet --no-deps --wheel-dir dist .
	build/environment/bin/pip install --quiet --constraint constraints.txt "$$(echo dist/*.whl)[$(EXTRAS)]"
	build/environment/bin/pip uninstall --quiet --yes pyspark py4j pip
	tar -C build/environment -cf - . | gzip -1 > build/environment.tar.gz
	mv build/environment.tar.gz $@

build/spark3/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	grep -vE '^(pyspark|py4j|graphframes-py)=' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable '.[s3]' pytest hypothesis \
		pyspark==3.5.10 graphframes-py==0.11.0
	@touch $@

build/tools/bin/weed:
	micromamba create --quiet --yes --prefix $(abspath build/tools) --channel conda-forge seaweedfs

build/sample/metadata.csv: | install
	rm -rf build/sample
	$(BIN)/walkvec sample build/sample
