# Builds the CUDA extension for the host, where `pytest --device=cuda --emulated` finds it:
# make -C csrc -f ../tests/cuda/emulator/emulator.mk

BUILD ?= ../build/emulated
# test_cuda_emulator.py sets cards and drivers against these, which are out of order on purpose.
override ARCHS = 100 90 86
EMULATOR = ../tests/cuda/emulator
MORE_SOURCES = $(wildcard $(EMULATOR)/*.cpp)

# A misaligned access is a fault on a GPU.
SANITIZE = -fsanitize=alignment -fno-sanitize-recover=all
# A call to accesses.cpp before each access.
WATCH = -fsanitize=kernel-address -fsanitize-recover=kernel-address \
	--param=asan-instrumentation-with-call-threshold=0
COMPILE = $(CXX) -x c++ -std=c++17 -O1 -fPIC -fvisibility=hidden -ffp-contract=off \
	-fno-strict-aliasing $(SANITIZE) $(WATCH) -Wall -Wno-unknown-pragmas -Wno-maybe-uninitialized \
	-Wno-unused-function -fno-extern-tls-init -D__CUDACC__ -I$(EMULATOR)
LINK = $(CXX) -shared $(SANITIZE) -Wl,--wrap=dlopen

include cuda/cuda.mk

$(MORE_SOURCES:$(EMULATOR)/%.cpp=$(BUILD)/cuda/%.o): WATCH =
