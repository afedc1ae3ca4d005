/* What stands behind the public types of ztensor/program.h. */
#pragma once

#include "exec/executable.h"
#include "ztensor/program.h"

/* The tags of the checks that ops leave to a run. A matrix op's own has none. */
enum { ZT_INDEX_CHECK, ZT_EXPONENT_CHECK };

struct zt_program {
    zt_executable executable;
    /* Their placeholders, which lie in the executable's region. */
    zt_view *arguments, *results;
};
