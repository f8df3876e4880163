PYTHON ?= python3
WORKERS ?= 2
# The coding agents that the slow tests install and run. tests/agents/coding/agents.txt lists all eight.
AGENTS ?= pi codex mini
BIN := .venv/bin
# Compiling every module would double the install, so Python compiles and keeps the few that are imported.
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-local test test-slow test-all lint benchmark

demo: .venv/with-ipm
	IPM_ALLOW_CODE_EXEC=1 $(BIN)/ipm run --ladder A0..A5

demo-local: .venv/with-hf
	IPM_ALLOW_CODE_EXEC=1 $(BIN)/ipm run --model hf/HuggingFaceTB/SmolLM2-135M-Instruct \
		--ladder A0..A2 --tasks MATH-003,CODE-001,CON-003 --samples 4 --max-tokens 48 --concurrency 16

test: .venv/with-test
	IPM_ALLOW_CODE_EXEC=1 $(BIN)/python -m pytest -m "not slow" --numprocesses $(WORKERS) --dist loadfile

# One at a time, since they share the cores with the model servers and the containers.
test-slow: .venv/with-test .venv/frameworks $(AGENTS:%=.venv/agents/%)
	IPM_ALLOW_CODE_EXEC=1 $(BIN)/python -m pytest -m slow

test-all: test
	$(MAKE) test-slow

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/with-ipm .venv/peers .venv/litellm
	$(BIN)/python -m benchmarks.gateway --litellm .venv/litellm
	$(BIN)/python -m benchmarks.overhead --peers .venv/peers
	for part in savings nulls pilots; do $(BIN)/python -m benchmarks.paying $$part; done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ipm needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Installing ipm into .venv, which takes about a minute."
	@$(PYTHON) -m venv .venv

.venv/with-ipm: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/with-test .venv/with-lint .venv/with-hf .venv/with-ray: .venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch .venv/with-ipm $@

# Other people's tools get environments of their own, so that they cannot move ipm's pins.
.venv/peers: benchmarks/peers.txt
.venv/litellm: benchmarks/litellm.txt
.venv/frameworks: tests/models/gateway/frameworks.txt
.venv/peers .venv/litellm .venv/frameworks:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --requirement $<
	@touch $@

.venv/agents/%: tests/agents/coding/agents.txt
	package=$$(sed -n 's/^$* //p' $<); case "$$package" in \
		*==*) $(PYTHON) -m venv $@ && $@/bin/python -m pip install --quiet --no-compile "$$package";; \
		*) npm install --silent --no-audit --no-fund --ignore-scripts --prefix $@ "$$package" && \
			npm rebuild --silent --offline --prefix $@ "$${package%@*}";; \
	esac
	@touch $@
