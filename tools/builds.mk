# The tests on other builds: sanitized, by Clang, for Arm, and for other Pythons. All need Linux.

.PHONY: test-asan test-tsan test-clang test-neon test-oldest test-newest test-free-threaded
.PHONY: test-gpu-report

# $(call library,directory,settings). Where the settings leave instruction sets out of ISAS, the
# linker takes their kernels from the ordinary library, which spares most of the compiling.
library = $(MAKE) -s -C csrc -j$(JOBS) BUILD=../build/$1 $2
ORDINARY = build/lib/libztensor.a
# Quick to compile. At this level GCC cannot see that the kernels' unrolled loops fill their arrays.
QUICK = -Og -Wno-maybe-uninitialized

MODULE_SOURCES = $(wildcard csrc/python/*.c csrc/ops/*/*binding.c)

# $(call package,directory,python,settings,link flags): a copy of ztensor with its own extension.
define package
	$(call library,$1,$3 module PYTHON_FLAGS="$$($2 -c '$(PRINT_INCLUDES)')")
	rm -rf build/$1/ztensor && cp -R ztensor build/$1 && rm -f build/$1/ztensor/*.so
	$(CC) -shared -pthread $4 $(MODULE_SOURCES:csrc/%.c=build/$1/%.o) \
		build/$1/libztensor.a $(ORDINARY) -lm -o build/$1/ztensor/_ztensor.so
endef
pytest_on = -m pytest -q -o pythonpath='build/$1 tests tools docs/examples'

# AddressSanitizer and UBSan. The kernels have one source, so by default one set of them is checked.

ASAN = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
ASAN_ISA ?= $(if $(filter x86_64,$(shell uname -m)),avx2,neon)
ASAN_SETTINGS = ISAS=$(ASAN_ISA) CFLAGS='$(QUICK) -g1 $(ASAN)'
ASAN_TESTS ?= $(foreach name,generic elementwise elementary activations gamma incomplete_gamma bessel beta \
	reductions shapes shape_outputs indexing matrices matrix_power autodiff dlpack sizes hostile \
	layouts spec fusion executor loops assignment summed_gradients solve_factors complex \
	complex_generic factorisations scans matvec convolution pooling resampling nn_norms \
	nn_classification nn_attention,\
	$(filter-out tests/commits/%,$(wildcard tests/*/test_$(name).py))) -k 'not 200_000 and not large_calls and not run_out'

test-asan: export ZTENSOR_ISA = $(ASAN_ISA)
test-asan: lib $(VENV)/build.installed $(VENV)/test.installed
	$(call package,asan,$(BIN)/python,$(ASAN_SETTINGS),$(ASAN))
	for test in $(C_TESTS); do \
		$(call c_program,asan,$$test,$(CC) $(ASAN),$(ORDINARY)) && build/asan/$$test || exit; done
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	PYTHONMALLOC=malloc $(BIN)/python $(call pytest_on,asan) $(IN_PARALLEL) --capture=sys \
		$(ASAN_TESTS)

# ThreadSanitizer, on the pool and the drivers. It needs addresses that are not too random.

TSAN = -g1 -fsanitize=thread

test-tsan: lib
	$(call library,tsan,ISAS= CFLAGS='$(QUICK) $(TSAN)')
	$(call c_program,tsan,test_threads,$(CC) $(TSAN),$(ORDINARY))
	setarch -R build/tsan/test_threads

# $(call same_bits,directory,compiler,emulator): the C tests, and the ordinary library's results.
define same_bits
	for test in $(C_TESTS); do $(call c_program,$1,$$test,$2) && $3 build/$1/$$test || exit; done
	$(call c_program,$1,fingerprint,$2)
	$(call c_program,lib,fingerprint,$(CC),,-for-$1)
	build/lib/fingerprint-for-$1 > build/$1/ordinary.txt
	$3 build/$1/fingerprint | diff build/$1/ordinary.txt -
endef

# Clang, at the level of optimisation that users get, and with no warning.

CLANG ?= clang
CLANG_TESTS ?= $(foreach name,generic elementwise reductions matrices fusion executor concurrency \
	complex factorisations,\
	$(filter-out tests/commits/%,$(wildcard tests/*/test_$(name).py)))

test-clang: lib $(VENV)/build.installed $(VENV)/test.installed
	$(call package,clang,$(BIN)/python,CC=$(CLANG) CFLAGS='-O3 -Werror')
	$(call same_bits,clang,$(CLANG))
	$(BIN)/python $(call pytest_on,clang) $(IN_PARALLEL) $(CLANG_TESTS)

# From x86-64, with Debian's gcc-aarch64-linux-gnu and qemu-user: the C tests, and the same bits.

ARM = aarch64-linux-gnu
NEON_CFLAGS ?= $(QUICK)

test-neon: lib
	$(call library,neon,CC=$(ARM)-gcc AR=$(ARM)-ar CFLAGS='$(NEON_CFLAGS)')
	$(call same_bits,neon,$(ARM)-gcc -static,qemu-aarch64)

# The oldest and the newest Python and NumPy that are supported. They share the ordinary kernels.

OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
PYTHON_oldest = $(OLDEST_PYTHON)
PYTHON_newest = $(NEWEST_PYTHON)
NUMPY_oldest = numpy==2.1.0
NUMPY_newest = --upgrade numpy
# The kernels are the same, so these are the tests of what touches CPython and NumPy.
VERSION_TESTS ?= tests/interop tests/scipy_namespace tests/releases tests/compiler/test_program.py \
	$(foreach name,autodiff assignment transforms custom_rules loop_growth updates ownership,\
	tests/transforms/test_$(name).py) \
	$(foreach name,docstrings records matrices factorisations fourier order,tests/ops/test_$(name).py) \
	$(foreach name,hostile concurrency runtime,tests/robustness/test_$(name).py)

test-oldest test-newest: test-%: lib
	$(PYTHON_$*) -m venv build/$*/venv
	build/$*/venv/bin/python -m pip install --quiet 'pip>=25.1'
	build/$*/venv/bin/python -m pip install --quiet --group build --group test $(NUMPY_$*)
	$(call package,$*,build/$*/venv/bin/python,ISAS= CFLAGS='-O1 -Werror')
	build/$*/venv/bin/python $(call pytest_on,$*) $(IN_PARALLEL) $(VERSION_TESTS)

# `make gpu-report` on the emulator, in a Python that has no more than it asks for.

BARE = build/bare/bin/python
# test-cuda-emulated has run the slow ones.
SLOW = test_generic.py or test_every_op.py or test_matrices.py or test_solve_factors.py or test_cuda
QUICK_REPORT = --tests="not ($(SLOW) or large)" --cases="^(?!.*float(16|64))"

$(BARE):
	$(PYTHON) -m venv build/bare
	$@ -m pip install --quiet numpy scipy pytest

test-gpu-report: $(BARE)
	$(MAKE) gpu-report PYTHON=$(abspath $(BARE)) ARGS='tests benchmark --emulated $(QUICK_REPORT)'

# The tests with threads, on a free-threaded CPython.

FREE_PYTHON ?= python3.14t
FREE = build/free-threaded/venv/bin/python

$(FREE):
	$(FREE_PYTHON) -m venv build/free-threaded/venv
	$@ -m pip install --quiet numpy pytest hypothesis scipy mpmath ml_dtypes

test-free-threaded: lib $(FREE)
	$(call package,free-threaded,$(FREE),ISAS= CFLAGS=-O1)
	$(FREE) $(call pytest_on,free-threaded) tests/robustness/test_concurrency.py tests/transforms/test_autodiff.py
