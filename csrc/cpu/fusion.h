#pragma once

#include "core/fusion.h"

/* Runs up to ZT_MAX_MEMBERS members whose results have one non-empty shape, to which their inputs
 * broadcast. */
zt_status zt_cpu_run_group(const zt_group_member *members, int count);
