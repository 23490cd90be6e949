PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
EXPORT := $(BIN)/uv export --quiet --no-header --no-annotate --no-emit-project

.PHONY: demo test lint generate lock

demo: $(INSTALLED)
	@exec $(BIN)/shardctl demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the committed manifests after a change to the models, the chart or the version.
generate: $(INSTALLED)
	$(BIN)/shardctl release --refresh

# Rewrites the hashed lock files after a change to pyproject.toml.
lock:
	$(EXPORT) --only-group installer -o requirements/installer.txt
	$(EXPORT) --only-group build -o requirements/build.txt
	$(EXPORT) --no-dev -o requirements/operator.txt
	$(EXPORT) --all-extras -o requirements/dev.txt

$(INSTALLED): requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r requirements/installer.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r requirements/dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q metalshard
	@touch $@
