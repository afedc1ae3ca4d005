# Builds the CUDA extension for the host, where `pytest --device=cuda --emulated` finds it:
# make -C csrc -f ../tests/emulator/emulator.mk

BUILD ?= ../build/emulated
EMULATOR = ../tests/emulator
MORE_SOURCES = $(wildcard $(EMULATOR)/*.cpp)

# A misaligned access is a fault on a GPU.
SANITIZE = -fsanitize=alignment -fno-sanitize-recover=all
COMPILE = $(CXX) -x c++ -std=c++17 -O1 -fPIC -fvisibility=hidden -ffp-contract=off \
	-fno-strict-aliasing $(SANITIZE) -Wall -Wno-unknown-pragmas -Wno-maybe-uninitialized \
	-Wno-unused-function -fno-extern-tls-init -D__CUDACC__ -I$(EMULATOR)
LINK = $(CXX) -shared $(SANITIZE) -Wl,--wrap=dlopen

include cuda/cuda.mk
