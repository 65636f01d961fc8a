# Each target does its own set-up, given Python 3.11+, make and git.

# Name an interpreter to have uv use it: make test PYTHON=python3.13
ifdef PYTHON
export UV_PYTHON := $(PYTHON)
endif
PYTHON ?= python3
OWN_UV := .tools/uv/bin/uv
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo $(OWN_UV))
NEEDS_UV := $(filter $(OWN_UV),$(UV))
OPENCODE := .tools/opencode/node_modules/.bin/opencode
NEEDS_OPENCODE := $(if $(shell command -v npm),$(OPENCODE))
CONFORMANCE := .tools/conformance/node_modules/.bin/conformance
PEER := .tools/peer/installed
RUN := $(UV) run --no-sync

.PHONY: run test torture bench eval conformance develop

# `uv run` adds what is missing and removes nothing, so installed extras stay.
run: $(NEEDS_UV)
	@$(UV) run --frozen --no-dev roost run $(ARGS)

# More workers than two cores can run at once, since scenarios spend part of their time waiting.
test: develop $(NEEDS_OPENCODE)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) pytest -n 4 --dist worksteal $(ARGS)

torture: develop
	$(RUN) python -m tests.torture $(ARGS)

bench: develop $(PEER)
	$(RUN) python -m tests.bench $(ARGS)

eval: develop
	$(RUN) python -m tests.eval $(ARGS)

# The official suite's client scenarios, against its own servers on loopback. It needs npm.
# They run one at a time, since one of them times a reconnection. ARGS names only some.
conformance: SUITE := .tools/conformance/node_modules/node/bin/node $(CONFORMANCE)
conformance: develop $(CONFORMANCE)
	set -e; scenarios="$(or $(ARGS),$$($(SUITE) list --client | awk '$$1 == "-" { print $$2 }'))"; \
	test -n "$$scenarios"; for scenario in $$scenarios; do \
		$(SUITE) client --scenario $$scenario --command ".venv/bin/python -m tests.conformance" \
			--expected-failures tests/conformance/expected-failures.yml; \
	done

develop: $(NEEDS_UV)
	$(UV) sync --locked --all-extras

$(OWN_UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "Roost needs Python 3.11 or newer. Install it, or name it: make PYTHON=python3.11" >&2; \
		exit 1; }
	@echo "Installing uv under .tools/" >&2
	@$(PYTHON) -m venv --clear .tools/uv || { \
		echo "Python's venv module is missing. Install it (Debian, Ubuntu: sudo apt install" \
			"python3-venv), or install uv: https://docs.astral.sh/uv/" >&2; \
		exit 1; }
	@.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv

# The bot that the benchmark compares Roost with. Of litellm, only a tokenizer's table is used.
$(PEER): | $(NEEDS_UV)
	$(UV) venv --clear --python .venv/bin/python .tools/peer
	$(UV) pip install --python .tools/peer --compile-bytecode \
		nanobot-ai==0.5.0 slack-sdk==3.53.0 slackify-markdown==0.2.4 aiohttp==3.14.5
	$(UV) pip install --python .tools/peer --no-deps litellm==1.115.1
	touch $@

$(CONFORMANCE):
	mkdir -p .tools/conformance
	npm install --prefix .tools/conformance --no-audit --no-fund \
		node@22 @modelcontextprotocol/conformance@0.1.16

$(OPENCODE):
	mkdir -p .tools/opencode
	npm install --prefix .tools/opencode --no-audit --no-fund opencode-ai@1.19.5
