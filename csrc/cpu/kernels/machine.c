/* The loop of the register machine. It works on one lane, and is compiled for each instruction set
 * only to have that set's FMA and rounding instructions. Each opcode ends in a jump of its own, so
 * that the processor can learn what follows it. */
#undef ZT_ISA_avx512
#undef ZT_ISA_avx2
#undef ZT_ISA_neon
#define ZT_BITS 64
#ifdef __clang__
/* A mask of one lane is a bool, on which & and | are meant. */
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"
#endif

#include "exec/machine.h"

#include "core/error.h"
#include "core/op_table.h"
#include "cpu/kernels/gradients.h"
#include "cpu/pool.h"
#include "math/arithmetic.h"
#include "math/exponential.h"
#include "math/power.h"
#include "math/reductions/fold.h"
#include "math/selection.h"

/* name_forward and name_backward of each row */

#define MATH_TESTS(name, operands, parameters) \
    ZT_FORWARD(vmask, vreal, name, name##_value, operands, parameters)
#define MATH_FLOATS(name, operands, parameters)                        \
    static const bool name##_is_singular;                              \
    ZT_FORWARD(vreal, vreal, name, name##_value, operands, parameters) \
    ZT_BACKWARD(name, operands, parameters)
#define MATH_NUMBERS MATH_FLOATS
#define OP(name, operands, rule, kernels, field, cost, parameters, formula) \
    MATH_##kernels(name, operands, parameters)
#include "exec/machine_ops.def"
#undef OP

/* An instruction has no room for parameters, so an op that has any is left to its kernel. */
static const double params[ZT_MAX_PARAMS];

static const bool has_op[ZT_OP_COUNT] = {
#define OP(name, ...) [ZT_OP_##name] = true,
#include "exec/machine_ops.def"
#undef OP
};

/* A row this short is summed as one batch if it has four terms, and otherwise term by term. */
ZT_INLINE double short_sum(const double *terms, int count) {
    vpair total = fold_start(ZT_FOLD_SUM);
    if (count == 4)
        return sum_round(
            fold_add(ZT_FOLD_SUM, total, pair(terms[0] + terms[1] + terms[2] + terms[3], 0)));
    for (int k = 0; k < count; k++)
        total = fold_add(ZT_FOLD_SUM, total, pair(terms[k], 0));
    return sum_round(total);
}

ZT_INLINE void repeat(char *run, int64_t count, const void *element, size_t size) {
    char copy[8];
    memcpy(copy, element, size);
    for (int64_t k = 0; k < count; k++)
        memcpy(run + (size_t)k * size, copy, size);
}

ZT_INLINE void call_kernel(const zt_kernel_call *call, char *const *bases) {
    void *runs[ZT_MAX_ARRAYS];
    for (int k = 0; k < call->count; k++)
        runs[k] = zt_address(bases, call->runs[k].buffer, call->runs[k].offset);
    call->kernel(call->length, runs, call->params);
}

#define NEXT goto *labels[(++i)->code]
#define IN(k) r[i->in[k]].real
#define INPUTS ((const double[]){IN(0), IN(1), IN(2), IN(3)})
/* The block ends the life of INPUTS. Without it GCC loads and stores all four for any opcode. */
#define SET_OUT(field, value)      \
    do {                           \
        r[i->out].field = (value); \
    } while (0)
#define MEMORY zt_address(bases, i->base, i->offset)

/* One of zt_common_opcodes, which is a constant wherever this is inlined. */
ZT_INLINE void run_common(zt_opcode code, const zt_instruction *i, zt_register *r,
                          char *const *bases) {
    if (code == ZT_DO_LOAD + 3)
        memcpy(&r[i->out], MEMORY, 8);
    else if (code == ZT_DO_STORE + 3)
        memcpy(MEMORY, &r[i->stored], 8);
    else if (code == ZT_OPCODE(add, 0))
        r[i->out].real = add_value(IN(0), IN(1));
    else if (code == ZT_OPCODE(subtract, 0))
        r[i->out].real = subtract_value(IN(0), IN(1));
    else if (code == ZT_OPCODE(multiply, 0))
        r[i->out].real = multiply_value(IN(0), IN(1));
    else if (code == ZT_OPCODE(divide, 0))
        r[i->out].real = divide_value(IN(0), IN(1));
    else if (code == ZT_OPCODE(multiply, 1))
        r[i->out].real = multiply_backward(0, INPUTS, params);
    else
        r[i->out].real = v_fma(IN(0), IN(1), IN(2));
}

/* X of each octal number that has one, two or three more digits than n. */
#define EACH_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_32(X, a, b, c, d) EACH_8(X, a) EACH_8(X, b) EACH_8(X, c) EACH_8(X, d)
#define EACH_64(X, n) EACH_32(X, n##0, n##1, n##2, n##3) EACH_32(X, n##4, n##5, n##6, n##7)
#define EACH_256(X, a, b, c, d) EACH_64(X, a) EACH_64(X, b) EACH_64(X, c) EACH_64(X, d)
#define EACH_THREE(X) EACH_256(X, 00, 01, 02, 03) EACH_256(X, 04, 05, 06, 07)

#define THREE_LABEL(n) [ZT_DO_THREE + n] = &&three_##n,
#define THREE_CODE(n)                                                 \
    three_##n : run_common(zt_common_opcodes[n / 64], i++, r, bases); \
    run_common(zt_common_opcodes[n / 8 % 8], i++, r, bases);          \
    run_common(zt_common_opcodes[n % 8], i, r, bases);                \
    NEXT;

#define LABELS_TESTS(name) [ZT_DO_OP + 4 * ZT_OP_##name] = &&name##_0,
#define LABELS_FLOATS(name) LABELS_TESTS(name) && name##_1, &&name##_2, &&name##_3,
#define LABELS_NUMBERS LABELS_FLOATS

#define GRADIENT_CODE(name, arity, operand)              \
    if ((operand) < (arity)) {                           \
        const double *in = INPUTS;                       \
        r[i->out].real = BACKWARD(name, arity, operand); \
    }                                                    \
    NEXT;
#define CODE_TESTS(name, arity)                                 \
    name##_0 : SET_OUT(bits_8, name##_forward(INPUTS, params)); \
    NEXT;
#define CODE_FLOATS(name, arity)                              \
    name##_0 : SET_OUT(real, name##_forward(INPUTS, params)); \
    NEXT;                                                     \
    name##_1 : GRADIENT_CODE(name, arity, 0);                 \
    name##_2 : GRADIENT_CODE(name, arity, 1);                 \
    name##_3 : GRADIENT_CODE(name, arity, 2);
#define CODE_NUMBERS CODE_FLOATS

#define MOVE_CODE(bytes)                                  \
    load_##bytes : memcpy(&r[i->out], MEMORY, bytes);     \
    NEXT;                                                 \
    store_##bytes : memcpy(MEMORY, &r[i->stored], bytes); \
    NEXT;
#define SUM_CODE(count)                                    \
    sum_##count : SET_OUT(real, short_sum(INPUTS, count)); \
    NEXT;

/* NOLINTNEXTLINE(readability-function-size): one label an opcode */
static zt_status run(const zt_instruction *i, zt_frame *frame) {
    /* clang-format off */
    static const void *const labels[ZT_OPCODE_COUNT] = {
        [ZT_DO_RETURN] = &&finish,
        [ZT_DO_LOAD] = &&load_1, &&load_2, &&load_4, &&load_8,
        [ZT_DO_STORE] = &&store_1, &&store_2, &&store_4, &&store_8,
        [ZT_DO_REPEAT_4] = &&repeat_4, &&repeat_8,
        [ZT_DO_BOOL_TO_REAL] = &&bool_to_real,
        [ZT_DO_FMA] = &&multiply_add,
        [ZT_DO_SUM] = &&sum_1, &&sum_2, &&sum_3, &&sum_4,
        [ZT_DO_KERNEL] = &&kernel,
        [ZT_DO_STEP] = &&step,
        [ZT_DO_BEGIN_LOOP] = &&begin_loop,
        [ZT_DO_END_LOOP] = &&end_loop,
        [ZT_DO_BREAK_UNLESS] = &&break_unless,
#define OP(name, operands, rule, kernels, ...) LABELS_##kernels(name)
#include "exec/machine_ops.def"
#undef OP
        EACH_THREE(THREE_LABEL)
    };
    zt_register *r = frame->registers;
    char **bases = frame->bases;
    goto *labels[i->code];

    MOVE_CODE(1) MOVE_CODE(2) MOVE_CODE(4) MOVE_CODE(8)
    SUM_CODE(1) SUM_CODE(2) SUM_CODE(3) SUM_CODE(4)
    EACH_THREE(THREE_CODE)
#define OP(name, operands, rule, kernels, ...) CODE_##kernels(name, ZT_ARITY_##operands)
#include "exec/machine_ops.def"
#undef OP
        /* clang-format on */

        repeat_4 : repeat(MEMORY, i->out, &r[i->stored], 4);
    NEXT;
repeat_8:
    repeat(MEMORY, i->out, &r[i->stored], 8);
    NEXT;
bool_to_real:
    r[i->out].real = r[i->in[0]].bits_8 != 0;
    NEXT;
multiply_add:
    r[i->out].real = v_fma(IN(0), IN(1), IN(2));
    NEXT;
kernel:
    call_kernel(i->call, bases);
    NEXT;
step:
    ZT_TRY(zt_run_step(i->step, frame));
    NEXT;
begin_loop:
    r[i->out].whole = i->loop->job->loop.turns;
    zt_open_windows(i->loop->job, bases);
    NEXT;
end_loop:
    if (--r[i->out].whole == 0)
        NEXT;
    if (ZT_UNLIKELY(!(r[i->out].whole & i->loop->check_mask)) && zt_is_interrupted())
        return ZT_FAIL(ZT_INTERRUPTED, "the loop was interrupted");
    zt_move_windows(i->loop->job, bases);
    i -= i->distance;
    NEXT;
break_unless:
    i += r[i->tested].bits_8 ? 0 : i->distance;
    NEXT;
finish:
    return ZT_OK;
}

const zt_machine_type ZT_EXPORTED(zt_machine) = {run, has_op};
