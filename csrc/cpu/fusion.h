#pragma once

#include "core/fusion.h"

/* Runs up to ZT_MAX_LINKS links whose results have one non-empty shape, to which their inputs
 * broadcast. */
zt_status zt_cpu_chain(const zt_link *links, int count);
