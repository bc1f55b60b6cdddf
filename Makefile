PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
EXTRAS ?= s3
SOURCE := pyproject.toml $(shell find embedding_lib -name '*.py' -o -name '*.js' -o -name '*.html')

.PHONY: run test test-neural test-real test-docs test-released test-cluster test-spark3 test-installs test-kills test-full
.PHONY: lint bench install dist tools java clean

# Generate a small corpus, run the whole job, and print the papers nearest to one of them. It needs no Java.
run: $(VENV)/.installed-job build/sample/metadata.csv
	$(BIN)/walkvec run build/sample build/out --config conf/cord19.toml
	@echo; echo "Nearest to: $$(sed -n 2p build/sample/metadata.csv | cut -d, -f3-)"
	@$(BIN)/walkvec similar build/out p0000000

# Both backends, without PyTorch. Spark's tests skip where there is no Java.
test: $(VENV)/.installed-test
	$(BIN)/pytest -m 'not (neural or real or examples or released or cluster or slow)' $(TESTS)

# SDNE, Graph-BERT and DiffPool.
test-neural: install
	$(BIN)/pytest -m 'neural and not (real or examples or released or slow)' $(TESTS)

# CORD-19 and the other public data sets.
test-real: $(VENV)/.installed-test
	$(BIN)/pytest -m 'real and not slow' $(TESTS)

test-docs: install
	$(BIN)/pytest -m examples $(TESTS)

# The outputs and the docs of version 0.1.0, which is unpacked from git.
test-released: install
	$(BIN)/pytest -m released $(TESTS)

# A real S3 server, and a real standalone cluster.
test-cluster: java $(VENV)/.installed-test dist tools
	$(BIN)/pytest -m cluster $(TESTS)

# The queries, the tasks and the S3 connector, on the oldest Spark that is supported.
test-spark3: java tools build/spark3/.installed
	build/spark3/bin/pytest -m spark tests/test_both_backends.py tests/graph tests/walks \
		tests/clusters/test_object_storage.py

test-installs: java install
	$(BIN)/pytest -m slow tests/test_installs.py

# 100 kills at random moments, and where they landed.
test-kills: $(VENV)/.installed-test
	$(BIN)/pytest -s tests/test_kills.py

# Everything, with the installs and the slow faults: killed processes, a stopped store, a full disk.
test-full: test test-neural test-real test-docs test-released test-cluster test-spark3
	$(BIN)/pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make bench ARGS="--quick", or ARGS="job --graphs gowalla --dims 32" for a part. ARGS="--help" lists them.
bench: java install
	$(BIN)/python -m benchmarks $(ARGS)

# All that development needs, with PyTorch.
install: $(VENV)/.installed-dev

# The wheel, and an environment for spark-submit's --archives. The cluster brings its own pyspark.
dist: dist/environment.tar.gz

tools: build/tools/bin/weed

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version >/dev/null 2>&1 || \
		{ echo "Java was not found. Spark needs Java 17: install it, or point JAVA_HOME at it." >&2; exit 2; }

clean:
	rm -rf build dist

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# Each of these includes the ones before it.
$(VENV)/.installed-job: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) .
	@touch $@

$(VENV)/.installed-test: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) '.[test]'
	@touch $(VENV)/.installed-job $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) '.[dev]'
	@touch $(VENV)/.installed-job $(VENV)/.installed-test $@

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

build/sample/metadata.csv: | $(VENV)/.installed-job
	rm -rf build/sample
	$(BIN)/walkvec sample build/sample
