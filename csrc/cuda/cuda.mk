# Builds the CUDA extension in $(BUILD): make -C csrc -f cuda/cuda.mk
#
#   ARCHS="90 75"              machine code for these architectures, and PTX for later ones
#   FAMILIES="arithmetic ..."  the float kernels of these families alone; other ops are refused
#   NVCCFLAGS="-Xptxas -v"
#   cuda/range.o               as the goal: that one unit

BUILD ?= ../build/cuda
ARCHS ?= 75 80 90
NVCC ?= nvcc
PYTHON ?= python3
CFLAGS ?= -O2
FAMILIES = $(basename $(notdir $(wildcard ops/elementwise/*.def)))
FLOATS = FLOAT32 FLOAT64
INTEGERS = BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64

SORTED_ARCHS := $(shell echo '$(ARCHS)' | tr -d . | grep -Eo '[0-9]+' | sort -nu)
$(if $(SORTED_ARCHS),,$(error ARCHS is '$(ARCHS)'; it takes compute capabilities, such as '75 90'))

# The oldest PTX of a group serves all of it, so the compiler's front end runs once a group. The
# cards before sm_80 are a group apart, since they lack instructions that round to 16 bits.
group_targets = $(foreach ptx,$(addprefix compute_,$(firstword $1)),\
	$(foreach code,$(1:%=sm_%) $(ptx),-gencode=arch=$(ptx),code=$(code)))
TARGETS = $(strip $(call group_targets,$(filter 7%,$(SORTED_ARCHS))) \
	$(call group_targets,$(filter-out 7%,$(SORTED_ARCHS))))

# No contraction: results are the same bits as on the CPU. 177 is "declared but not used".
COMPILE ?= $(NVCC) -std=c++17 -O2 --fmad=false $(TARGETS) -Xfatbin=-compress-all \
	-diag-suppress=177 -Xcompiler=-fPIC,-fvisibility=hidden $(NVCCFLAGS)
# cuBLAS and cuSOLVER are opened at run time, and looked for in this toolkit too.
TOOLKIT = $(dir $(realpath $(shell command -v $(NVCC))))..
LIBRARIES = $(firstword $(wildcard $(TOOLKIT)/lib64) $(TOOLKIT)/lib)
LINK ?= $(NVCC) -shared $(TARGETS) -L$(LIBRARIES) \
	-Xlinker=--exclude-libs=ALL,--strip-all,-rpath=$(LIBRARIES)

PYTHON_INCLUDE := $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_path('include'))")
C_FLAGS = -std=c11 -fPIC -fvisibility=hidden -ffp-contract=off -Wall -Wextra \
	-Wno-unused-parameter -Wno-missing-field-initializers -isystem '$(PYTHON_INCLUDE)' $(CFLAGS) \
	-DZT_ARCHS=$(shell echo $(SORTED_ARCHS) | tr ' ' ,)

all: $(BUILD)/_ztensor_cuda.so

# $(call record,file,text) rewrites the file if the text has changed, and so remakes what needs it.
record = $(shell mkdir -p $(BUILD); echo '$2' | cmp -s - $1 || echo '$2' > $1)
$(call record,$(BUILD)/command,$(COMPILE) $(SORTED_ARCHS))

# $(call unit,object,source,command)
define unit
OBJECTS += $(BUILD)/$1.o
.PHONY: $1.o
$1.o: $(BUILD)/$1.o
$(BUILD)/$1.o: $2 $(BUILD)/command
	@mkdir -p $$(@D)
	$(if $(filter %0,$(words $(OBJECTS))),@echo "[$(words $(OBJECTS))/$$(words $$(OBJECTS))] compiling $1")
	$3 -I. -Iinclude -MMD -MP -MF $$(@:.o=.d) -c $$< -o $$@
endef

dtype_flags = -DZT_UNIT_DTYPE=ZT_$1 $(if $(filter $1,$(FLOATS)),-DZT_BITS=$(1:FLOAT%=%))
family_flags = '-DZT_FAMILY_MATH="math/$1.h"' '-DZT_FAMILY_ROWS="ops/elementwise/$1.def"'
stem = $(basename $(notdir $1))
each_dtype = $(foreach dtype,$1,$(foreach source,$(wildcard cuda/$2/*.cu),\
	$(eval $(call unit,cuda/$(dtype)/$(call stem,$(source)),$(source),\
		$$(COMPILE) $(call dtype_flags,$(dtype))))))

$(foreach family,$(FAMILIES),$(foreach dtype,$(FLOATS),\
	$(eval $(call unit,cuda/$(dtype)/ops/$(family),cuda/family.cu,\
		$$(COMPILE) $(call dtype_flags,$(dtype)) $(call family_flags,$(family))))))
$(call each_dtype,$(FLOATS),float)
$(call each_dtype,$(INTEGERS),integer)
$(foreach source,$(filter-out cuda/family.cu,$(wildcard cuda/*.cu)) $(MORE_SOURCES),\
	$(eval $(call unit,cuda/$(call stem,$(source)),$(source),$$(COMPILE))))
$(foreach source,$(filter-out core/error.c,$(wildcard core/*.c cuda/*.c python/cuda/*.c)),\
	$(eval $(call unit,$(basename $(source)),$(source),$$(CC) $$(C_FLAGS))))

$(call record,$(BUILD)/objects,$(OBJECTS))
$(BUILD)/_ztensor_cuda.so: $(OBJECTS) $(BUILD)/objects
	$(LINK) $(OBJECTS) -o $@

.PHONY: all
-include $(OBJECTS:.o=.d)
