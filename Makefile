PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
KERNELS = $(wildcard kernels/*.pyx kernels/*.pxi kernels/*.h)

.PHONY: demo test lint test-checked test-arm clean

demo: $(VENV)/installed
	$(BIN)/neurosnn build iris --out demo
	$(MAKE) -C demo/c check

test: $(VENV)/installed
	$(BIN)/pytest -n auto

lint: $(VENV)/lint-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The kernels with bounds checks, AddressSanitizer and UBSan, built beside the usual ones. Needs GCC.
test-checked: $(VENV)/installed
	NEUROSNN_CHECKED=1 $(BIN)/pip install --quiet --no-deps --upgrade --target build/checked-site .
	cd build && PYTHONPATH=checked-site ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	$(abspath $(BIN))/pytest -n auto -k "not brian2 and not three_ways" \
	$(addprefix ../tests/,backends encoding learners model quantization)

# The kernels for 64-bit Arm under qemu-user, against this machine's. The script says what it needs.
test-arm: $(VENV)/installed
	tests/arm/run $(BIN)/python

$(VENV)/installed: pyproject.toml setup.py $(KERNELS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -e ".[test]"
	touch $@

$(VENV)/lint-installed: $(VENV)/installed
	$(BIN)/pip install --quiet -e ".[lint]"
	touch $@

clean:
	rm -rf $(VENV) build demo kernels/*.so
