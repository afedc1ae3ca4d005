#include "cuda/backend.h"

#include <stdarg.h>
#include <stdio.h>

#include "cuda/executor.h"
#include "cuda/interface.h"
#include "math/convert.h"

static const zt_backend backend = {
    .allocate = zt_cuda_allocate,
    .release = zt_cuda_release,
    .map = zt_cuda_map,
    .range = zt_cuda_range,
    .reduce = zt_cuda_reduce,
    .summed_block_bytes = 64 << 20, /* takes much longer than its launches */
    .concat_split = zt_cuda_concat_split,
    .iota = zt_cuda_iota,
    .take = zt_cuda_take,
    .segment = zt_cuda_segment,
    .nonzero = zt_cuda_nonzero,
    .matmul = zt_cuda_matmul,
    .matrix = zt_cuda_matrix,
    .longest_fused_side = ZT_CUDA_LONGEST_FUSED_SIDE,
};

static const zt_cuda_target target = {
    .backend = &backend,
    .transfer = zt_cuda_transfer,
    .send = zt_cuda_send,
    .support_for = zt_cuda_support_for,
    .load_group = zt_cuda_load_group,
    .run_group = zt_cuda_run_group,
    .check_range = zt_cuda_check_range,
    .put = zt_cuda_put,
    .copy_all = zt_cuda_copy_all,
    .record = zt_cuda_record,
    .replay = zt_cuda_replay,
    .forget = zt_cuda_forget,
};

static zt_status start(const zt_backend **started) {
    *started = &backend;
    return zt_cuda_start();
}

/* This extension has a copy of core/ of its own, but reasons belong in the library's. */
static void (*explain_in_library)(const char *format, ...);

static void connect_to_library(void (*explain)(const char *format, ...)) {
    explain_in_library = explain;
}

void zt_explain(const char *format, ...) {
    char reason[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    explain_in_library("%s", reason);
}

void zt_cuda_convert_scalar(void *target, zt_dtype to, const void *source, zt_dtype from) {
    if (to == from)
        memcpy(target, source, (size_t)zt_itemsize(to));
    else
        store_element(target, to, load_element(source, from));
}

const zt_cuda_interface zt_cuda = {
    .fingerprint = ZT_CUDA_FINGERPRINT,
    .connect = connect_to_library,
    .count_devices = zt_cuda_count_devices,
    .start = start,
    .transfer = zt_cuda_transfer,
    .send = zt_cuda_send,
    .synchronize = zt_cuda_synchronize,
    .hand_over = zt_cuda_hand_over,
    .check_device = zt_cuda_check_device,
    .find_routine = zt_cuda_find_routine,
    .target = &target,
};
