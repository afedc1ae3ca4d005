# Each target sets up what it needs: the virtual environment, its packages and the build.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The processors that make may run on. nproc would also obey OpenMP's settings; macOS lacks it.
JOBS := $(shell OMP_NUM_THREADS= OMP_THREAD_LIMIT= nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
IN_PARALLEL = -n $(JOBS) --maxprocesses 4

.PHONY: build demo test test-c test-huge lint format lib bench accuracy stubs clean
.PHONY: test-install test-notebook notebook
.PRECIOUS: $(VENV)/%.installed

build: $(VENV)/build.installed
	$(BIN)/python setup.py --quiet build_ext --inplace --build-temp build/lib

demo: build $(VENV)/test.installed
	$(BIN)/python docs/examples/demo.py

test: build $(VENV)/test.installed test-c
	$(BIN)/pytest -q $(IN_PARALLEL)

lib:
	$(MAKE) -s -C csrc -j$(JOBS) BUILD=../build/lib

# $(call c_program,directory,name,compiler,objects,suffix): builds tests/c/name.c on that directory's
# library.
c_program = $3 -std=c11 -Wall -Wextra -Werror -Icsrc/include -Icsrc -pthread tests/c/$2.c \
	build/$1/libztensor.a $4 -lm -o build/$1/$2$5
C_TESTS = $(basename $(notdir $(wildcard tests/c/test_*.c)))

test-c: lib
	for test in $(C_TESTS); do $(call c_program,lib,$$test,$(CC)) && build/lib/$$test || exit; done
	$(CC) -std=c11 -Wall -Wextra -Werror -Icsrc/include -pthread docs/examples/logistic_regression.c \
		build/lib/libztensor.a -lm -o build/lib/logistic_regression
	build/lib/logistic_regression

test-huge: build $(VENV)/test.installed
	$(BIN)/pytest -q -m huge tests/robustness/test_huge.py

include tools/builds.mk

# It compiles twice, so put ccache on the PATH. ARGS=--python=python3.13 is for the git install.
test-install: $(VENV)/dist.installed
	$(BIN)/python tools/install.py $(ARGS)

# The test leaves the notebook as it is; `make notebook` stores its new outputs.
notebook: STORE = --store
notebook test-notebook: build $(VENV)/notebook.installed
	$(BIN)/python tools/run_notebook.py $(STORE)

bench: build $(VENV)/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)
	PYTHONPATH=docs/examples $(BIN)/python -m benchmarks.workloads
	$(BIN)/python -m benchmarks.programs
	$(BIN)/python -m benchmarks.transforms
	$(BIN)/python -m benchmarks.steps $(filter --avx2,$(ARGS))

accuracy: build $(VENV)/test.installed $(VENV)/bench.installed
	PYTHONPATH=tests $(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.exhaustive

# CUDA takes minutes to compile, so only these targets do. csrc/cuda/cuda.mk lists the settings.

.PHONY: build-cuda cuda-objects test-sm75 test-cuda test-cuda-emulated bench-cuda gpu-report cuda-package

export ZTENSOR_CUDA ?= 0

# Without a toolkit on the PATH, NVIDIA's wheels provide one.
TOOLKIT = $(VENV)/toolkit
ifeq ($(shell command -v nvcc),)
build-cuda cuda-objects test-sm75: export PATH := $(abspath $(TOOLKIT))/nvidia/cu13/bin:$(PATH)
build-cuda cuda-objects test-sm75: $(TOOLKIT).installed
endif

$(TOOLKIT).installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --upgrade --target $(TOOLKIT) --group toolkit
	touch $@

build-cuda cuda-objects: export NVCCFLAGS += -Xptxas=--warn-on-spills
build-cuda: build
	ZTENSOR_CUDA=1 $(BIN)/python setup.py --quiet build_ext --inplace --build-temp build/lib

# What build-cuda compiles, without putting it into the package.
cuda-objects: $(BIN)/python
	$(MAKE) -s -C csrc -j$(JOBS) -f cuda/cuda.mk BUILD=../build/lib/cuda PYTHON=$(abspath $(BIN))/python

# Two units that between them have all the code that depends on the architecture.
test-sm75:
	$(MAKE) -s -C csrc -j$(JOBS) -f cuda/cuda.mk BUILD=../build/sm75 ARCHS=75 \
		cuda/conversion.o cuda/FLOAT32/ops/piecewise_activations.o

test-cuda: build-cuda $(VENV)/test.installed
	$(BIN)/pytest -q --device=cuda

test-cuda-emulated: build $(VENV)/test.installed
	$(MAKE) -s -C csrc -j$(JOBS) -f ../tests/cuda/emulator/emulator.mk PYTHON=$(abspath $(BIN))/python
	$(BIN)/pytest -q $(IN_PARALLEL) --device=cuda --emulated

bench-cuda: build-cuda $(VENV)/bench-cuda.installed
	$(BIN)/python -m benchmarks.cuda $(ARGS)

# Unlike the other targets these install nothing, and use $(PYTHON) as it is.
gpu-report:
	PYTHONPATH=tools $(PYTHON) -m gpu_report $(ARGS)

PACKAGE ?= gpu
CUDA_MAKEFILE ?= cuda/cuda.mk
CUDA_BUILD ?= build/$(PACKAGE)/cuda

cuda-package: lib
	$(call package,$(PACKAGE),$(PYTHON),ISAS=)
	$(MAKE) -s -C csrc -j$(JOBS) -f $(CUDA_MAKEFILE) BUILD=../$(CUDA_BUILD) PYTHON=$(PYTHON)
	cp $(CUDA_BUILD)/_ztensor_cuda.so build/$(PACKAGE)/ztensor

# Lint

C_SOURCES = $(shell find csrc tests docs -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')
PRINT_INCLUDES = import numpy, sysconfig; \
	print("-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include())
PYTHON_FLAGS = $(shell $(BIN)/python -c '$(PRINT_INCLUDES)')

lint: build $(VENV)/lint.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest ztensor --mypy-config-file pyproject.toml \
		--allowlist tools/stubtest_allowlist.txt
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)
	$(MAKE) -s -C csrc -j$(JOBS) BUILD=../build/lint CFLAGS='-O3 -Werror' \
		PYTHON_FLAGS='$(PYTHON_FLAGS)' CLANG_TIDY='$(abspath $(BIN))/clang-tidy' module tidy

format: $(VENV)/lint.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_SOURCES)

# What is generated from signatures and docstrings: the type stubs and docs/reference.md.
stubs: build
	$(BIN)/python tools/stubs.py
	$(BIN)/python tools/reference.py

clean:
	rm -rf build ztensor/*.so

# The environment. The .pth file lets its Python import the checkout from anywhere.

$(BIN)/python:
	rm -rf build/lib/python build/lib/ops/*/*binding.o
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	pwd > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/ztensor.pth"

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
