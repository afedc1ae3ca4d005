# Each target sets up what it needs: the virtual environment, its packages and the build.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
JOBS := $(shell getconf _NPROCESSORS_ONLN)

.PHONY: build demo test test-c lint format lib bench accuracy stubs clean
.PRECIOUS: $(VENV)/%.installed

build: $(VENV)/build.installed
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build $(VENV)/test.installed
	$(BIN)/python docs/examples/demo.py

test: build $(VENV)/test.installed test-c
	$(BIN)/pytest -q

lib:
	$(MAKE) -s -C csrc -j$(JOBS) BUILD=../build/lib

test-c: lib
	$(CC) -std=c11 -Wall -Wextra -Werror -Icsrc/include tests/c/test_api.c build/lib/libztensor.a \
		-lm -pthread -o build/test_api
	build/test_api

bench: build $(VENV)/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)
	PYTHONPATH=docs/examples $(BIN)/python -m benchmarks.workloads

accuracy: build $(VENV)/test.installed $(VENV)/bench.installed
	PYTHONPATH=tests $(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.exhaustive

# CUDA. `build` includes it if nvcc is found; csrc/cuda/cuda.mk lists the settings.

.PHONY: build-cuda test-cuda test-cuda-emulated bench-cuda

build-cuda: export ZTENSOR_CUDA = 1
build-cuda: export NVCCFLAGS += -Xptxas -v
build-cuda: build

test-cuda bench-cuda: export ZTENSOR_CUDA = 1

test-cuda: build $(VENV)/test.installed
	$(BIN)/pytest -q --device=cuda

test-cuda-emulated: build $(VENV)/test.installed
	$(MAKE) -s -C csrc -j$(JOBS) -f ../tests/emulator/emulator.mk PYTHON=$(abspath $(BIN))/python
	$(BIN)/pytest -q --device=cuda --emulated

bench-cuda: build
	$(BIN)/python -m benchmarks.cuda $(ARGS)

# Lint

C_SOURCES = $(shell find csrc tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')
PYTHON_FLAGS = $(shell $(BIN)/python -c 'import numpy, sysconfig; \
	print("-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include())')

lint: $(VENV)/build.installed $(VENV)/lint.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)
	$(MAKE) -s -C csrc -j$(JOBS) BUILD=../build/lint CFLAGS='-O3 -Werror' \
		PYTHON_FLAGS='$(PYTHON_FLAGS)' CLANG_TIDY='$(abspath $(BIN))/clang-tidy' module tidy

format: $(VENV)/lint.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_SOURCES)

stubs: build $(VENV)/lint.installed
	$(BIN)/python tests/stubs.py

clean:
	rm -rf build ztensor/*.so

# The environment. The .pth file lets its Python import the checkout from anywhere.

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	pwd > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/ztensor.pth"

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
