BIN := .venv/bin
TIMED := tests/kernel/test_timed_meters.py
SHELL_SCRIPTS = .ci/run $(shell find bisect scripts kmod benchmarks pipeline tests -name '*.sh' -o -name post-receive)

# `make demo PYTHON=python3.12` makes .venv with that Python. make passes it to scripts/venv.sh.

.PHONY: demo test with-kernels the-rest timed quick lint dev

demo:
	@scripts/install-packages.sh demo
	@scripts/venv.sh
	$(BIN)/kbench demo

test:
	@scripts/install-packages.sh test
	@$(MAKE) --no-print-directory lint
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync with-kernels the-rest timed

# Two at a time, since each leaves a CPU idle for much of its time.
with-kernels:
	$(BIN)/pytest -m kernel --ignore $(TIMED)

the-rest:
	$(BIN)/pytest -m 'not kernel' -p no:cacheprovider

timed:
	$(BIN)/pytest $(TIMED) -p no:cacheprovider

# Without a kernel, and without installing system packages.
quick: lint
	$(BIN)/pytest -m 'not kernel'

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	shellcheck $(SHELL_SCRIPTS)

dev:
	@scripts/venv.sh dev
