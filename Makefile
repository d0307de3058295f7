BIN := .venv/bin
TIMED := tests/kernel/test_timed_meters.py
SHELL_SCRIPTS = .ci/run $(shell find bisect scripts kmod benchmarks pipeline tests -name '*.sh' -o -name post-receive)

# `make demo PYTHON=python3.12` makes .venv with that Python. make passes it to scripts/venv.sh.

.PHONY: demo test test-extra with-kernels the-rest timed quick lint dev

demo:
	@scripts/install-packages.sh demo
	@scripts/venv.sh
	$(BIN)/kbench demo

test:
	@scripts/install-packages.sh test
	@$(MAKE) --no-print-directory lint
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync with-kernels the-rest timed

# The tests that `make test` skips. They build two more kernels, and start a LAVA lab as root.
test-extra:
	@scripts/install-packages.sh test-extra
	@scripts/venv.sh dev
	LAVA_SERVER_TESTS=1 TEST_6_12=1 TEST_TRACE=1 $(BIN)/pytest \
		tests/runners/lava/test_server.py tests/jobs/test_trace.py \
		$(TIMED)::test_kvm_times_a_newer_kernel_that_knows_its_tsc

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
