# Builds libztensor.a in $(BUILD), for C programs and for the Python extension alike.

BUILD ?= ../build/lib
CFLAGS ?= -O3

# No contraction and no fast math: results are the same bits on every instruction set.
FLAGS = -std=c11 -I. -Iinclude -fPIC -fvisibility=hidden -pthread \
	-ffp-contract=off -fno-math-errno -fno-trapping-math \
	-Wall -Wextra -Wshadow -Wdouble-promotion -Wfloat-conversion -Wno-unused-parameter

MACHINE ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ISAS = scalar $(ISAS_$(MACHINE))
ISAS_x86_64 = avx2 avx512
ISAS_aarch64 = neon
ISAS_arm64 = neon
# A mask of one lane is a bool, on which & and | are meant. GCC passes over this option of Clang's.
# Only processors without AVX2 or NEON run these kernels, so they are built for size.
FLAGS_scalar = -Wno-bitwise-instead-of-logical -Os
FLAGS_avx2 = -mavx2 -mfma -mf16c
FLAGS_avx512 = -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c

FLOATS = FLOAT32 FLOAT64
INTEGERS = BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64
FLAGS_FLOAT32 = -DZT_BITS=32
FLAGS_FLOAT64 = -DZT_BITS=64
FAMILIES = $(basename $(notdir $(wildcard ops/elementwise/*.def)))
# The only files under ops/ that use Python. They go into the module and not into the library.
BINDINGS = $(wildcard ops/*/*binding.c)

all: $(BUILD)/libztensor.a

# $(call unit,object,source,flags): one compilation, and the same through clang-tidy. Every tenth
# prints how many come before it.
define unit
OBJECTS += $(BUILD)/$1.o
$(BUILD)/$1.o: $2 Makefile
	@mkdir -p $$(@D)
	$(if $(filter %0,$(words $(OBJECTS))),@echo "[$(words $(OBJECTS))/$$(words $$(OBJECTS))] compiling $1")
	$$(CC) $$(FLAGS) $$(CFLAGS) $3 -MMD -MP -c $$< -o $$@
$(BUILD)/$1.tidy: $2
	$$(CLANG_TIDY) --quiet $$< -- $$(FLAGS) $3
endef

isa_flags = -DZT_ISA=$1 -DZT_ISA_$1 $(FLAGS_$1)
dtype_flags = $(call isa_flags,$1) -DZT_DTYPE=$2 $(FLAGS_$2)
family_flags = '-DZT_FAMILY_MATH="math/$1.h"' '-DZT_FAMILY_ROWS="ops/elementwise/$1.def"'
stem = $(basename $(notdir $1))
each_dtype = $(foreach dtype,$2,$(foreach source,$(wildcard cpu/kernels/$3/*.c),\
	$(eval $(call unit,$1/$(dtype)/$(call stem,$(source)),$(source),$(call dtype_flags,$1,$(dtype))))))

$(foreach source,$(filter-out $(BINDINGS),$(wildcard core/*.c ops/*.c ops/*/*.c cpu/*.c exec/*.c exec/*/*.c)),\
	$(eval $(call unit,$(basename $(source)),$(source),)))

$(foreach isa,$(ISAS),\
	$(foreach source,$(filter-out %/family.c,$(wildcard cpu/kernels/*.c)),\
		$(eval $(call unit,$(isa)/$(call stem,$(source)),$(source),$(call isa_flags,$(isa)))))\
	$(call each_dtype,$(isa),$(FLOATS),float)\
	$(call each_dtype,$(isa),$(INTEGERS),integer)\
	$(foreach dtype,$(FLOATS),$(foreach family,$(FAMILIES),\
		$(eval $(call unit,$(isa)/$(dtype)/ops/$(family),cpu/kernels/family.c,\
			$(call dtype_flags,$(isa),$(dtype)) $(call family_flags,$(family)))))))

# Members share base names, so the archive is appended to rather than updated.
$(BUILD)/libztensor.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

# The module's own objects. setup.py passes the include paths of Python and NumPy, and links.
ifdef PYTHON_FLAGS
LIBRARY_OBJECTS := $(OBJECTS)
$(foreach source,$(wildcard python/*.c) $(BINDINGS),\
	$(eval $(call unit,$(basename $(source)),$(source),\
		$(PYTHON_FLAGS) -Wno-missing-field-initializers)))
module: all $(filter-out $(LIBRARY_OBJECTS),$(OBJECTS))
endif

# Every line of source is seen once: by the last instruction set, in float64 and in int32.
CLANG_TIDY ?= clang-tidy
LAST = $(BUILD)/$(lastword $(ISAS))
TIDIED = $(filter-out $(foreach isa,$(filter-out $(lastword $(ISAS)),$(ISAS)),$(BUILD)/$(isa)/%) \
	$(foreach dtype,$(filter-out FLOAT64 INT32,$(FLOATS) $(INTEGERS)),$(LAST)/$(dtype)/%),$(OBJECTS))
tidy: $(TIDIED:.o=.tidy)

.PHONY: all module tidy
-include $(OBJECTS:.o=.d)
