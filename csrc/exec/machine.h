/* The register machine, which runs an executable's instructions. It does float64 arithmetic on
 * single elements itself, with the one-lane build of math/, and calls kernels and drivers for the
 * rest. cpu/kernels/machine.c has its loop. */
#pragma once

#include "core/op_table.h"
#include "cpu/kernels.h"
#include "exec/job.h"

/* The passes tell the kinds apart by their order. */
typedef enum zt_opcode {
    ZT_DO_RETURN,
    /* out = memory, and memory = in[0], of 1, 2, 4 or 8 bytes */
    ZT_DO_LOAD,
    ZT_DO_STORE = ZT_DO_LOAD + 4,
    /* memory = in[0], repeated `out` times, of 4 or 8 bytes */
    ZT_DO_REPEAT_4 = ZT_DO_STORE + 4,
    ZT_DO_REPEAT_8,
    ZT_DO_BOOL_TO_REAL,
    ZT_DO_FMA,
    /* The sum of 1, 2, 3 or 4 registers, with the bits that the reduction gives */
    ZT_DO_SUM,
    ZT_DO_KERNEL = ZT_DO_SUM + 4,
    ZT_DO_STEP,
    /* `out` counts a loop's turns */
    ZT_DO_BEGIN_LOOP,
    ZT_DO_END_LOOP,
    ZT_DO_BREAK_UNLESS,
    /* Stands for a register that a call sets at its start, and is never run */
    ZT_DO_CONSTANT,
    /* Then four for each row of ops.def: its value, and its gradient in each operand */
    ZT_DO_OP,
    /* Then the superinstructions */
    ZT_DO_THREE = ZT_DO_OP + 4 * ZT_OP_COUNT,
    ZT_OPCODE_COUNT = ZT_DO_THREE + 01000,
} zt_opcode;

/* Variant 0 is the op's value, and 1 + k its gradient in operand k. */
#define ZT_OPCODE(name, variant) ((zt_opcode)(ZT_DO_OP + 4 * ZT_OP_##name + (variant)))

/* The jump to an opcode takes three times as long as an addition. So three neighbours among these
 * commonest instructions run after one jump, as a superinstruction. The first one's code becomes
 * ZT_DO_THREE plus the number whose octal digits are their places in this list. */
static const zt_opcode zt_common_opcodes[8] = {
    ZT_DO_LOAD + 3,         ZT_DO_STORE + 3,      ZT_OPCODE(add, 0),      ZT_OPCODE(subtract, 0),
    ZT_OPCODE(multiply, 0), ZT_OPCODE(divide, 0), ZT_OPCODE(multiply, 1), ZT_DO_FMA,
};

typedef union zt_register {
    double real;
    int64_t whole;
    uint32_t bits_32;
    uint16_t bits_16;
    uint8_t bits_8;
} zt_register;

/* A kernel, and the runs that it is called on. */
typedef struct zt_kernel_call {
    zt_kernel *kernel;
    const double *params;
    int64_t length;
    int count;
    zt_access runs[ZT_MAX_ARRAYS];
} zt_kernel_call;

/* A job for a driver, or a fusion group. With both, the group computes what the job reduces.
 * With neither, the step looks out for Ctrl-C. */
typedef struct zt_step {
    const zt_job *job;
    const struct zt_group *group;
    const struct zt_cuda_group *cuda_group;
} zt_step;

typedef struct zt_loop {
    const zt_job *job;
    /* The turns between checks for Ctrl-C, less 1. They are a power of two. */
    int64_t check_mask;
} zt_loop;

typedef struct zt_instruction {
    zt_opcode code;
    int32_t out;
    union {
        int32_t in[4];
        struct {
            int32_t stored, base;
            int64_t offset;
        };
        struct {
            int32_t tested, distance;
            zt_loop *loop;
        };
        zt_kernel_call *call;
        zt_step *step;
        zt_register constant;
    };
} zt_instruction;

/* What one call has of its own. */
typedef struct zt_frame {
    zt_register *registers;
    char **bases;
    int64_t tag; /* of the requirement that was not met, or -1 */
    const zt_backend *backend;
} zt_frame;

/* A check on the data failed. The ops, called one by one, would say which and why. */
#define ZT_UNMET ((zt_status)13)

typedef struct zt_machine_type {
    zt_status (*run)(const zt_instruction *instructions, zt_frame *frame);
    /* By op, whether it has opcodes. */
    const bool *has_op;
} zt_machine_type;

const zt_machine_type *zt_find_machine(void);

/* steps.c */
zt_status zt_run_step(const zt_step *step, zt_frame *frame);
/* One that every back end takes as it is, or a call. */
zt_status zt_run_job(const zt_job *job, const zt_frame *frame);

/* The time of a job, with a float32 addition in L1 as 1. */
double zt_work_of(const zt_job *job);
