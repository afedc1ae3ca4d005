/* A fusion group, ready to run. */
#pragma once

#include "cpu/backend.h"
#include "exec/machine.h"

typedef struct zt_group zt_group;

zt_status zt_run_group(const zt_group *group, char *const *bases);

/* A group that gives its last result to a reduction. */
typedef struct zt_group_producer {
    zt_producer producer;
    const zt_group *group;
    char *const *bases;
} zt_group_producer;

zt_group_producer zt_producer_of(const zt_group *group, char *const *bases, const char *address);
