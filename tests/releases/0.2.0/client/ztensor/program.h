/* Programs: calls that are recorded once, for fixed shapes and dtypes, and then run many times. A
 * run repeats none of the planning, fuses elementwise ops and reductions, and leaves out what no
 * result needs. It is the executor behind `zt.jit`.
 *
 * To record, call the ordinary functions on placeholders. A placeholder is a dense view, in C
 * order, on a private device. Its `data` is not memory, but views may be derived from it as from
 * any other, so long as they keep its dtype, flags and alignment and stay within it. Weak scalars
 * may be mixed with placeholders, and are copied. zt_nonzero and zt_count_nonzero need data, and so
 * cannot be recorded. */
#ifndef ZTENSOR_PROGRAM_H
#define ZTENSOR_PROGRAM_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct zt_program zt_program;
typedef struct zt_recorder zt_recorder;

/* A function that records. If one of its calls fails, it must return that status. The recorder and
 * the placeholders serve only on this thread, and until zt_program_create returns. */
typedef zt_status zt_record_function(zt_recorder *recorder, void *context);

/* Calls `record` once and prepares what it has recorded. On failure `*program` is NULL. */
zt_status zt_program_create(zt_record_function *record, void *context, zt_program **program);

/* The views are in the order in which the arguments and the results were declared, and have those
 * shapes and dtypes; a weak scalar is converted. They are in host memory and may have any strides,
 * but are copied unless they are dense and in C order. Results may overlap arguments.
 *
 * Threads may run one program at the same time. Indices, labels and matrices are checked on the
 * way, so after such an error the results are unspecified, unless they overlap an argument. */
zt_status zt_program_run(const zt_program *program, const zt_view *arguments, int argument_count,
                         const zt_view *results, int result_count);

/* Takes NULL too. */
void zt_program_free(zt_program *program);

/* Placeholders. The device of a spec is ignored. */

/* The next argument, which can only be read. */
zt_status zt_record_argument(zt_recorder *recorder, const zt_spec *spec, zt_view *placeholder);

/* The next result. The program must write all of it, and may then read it. */
zt_status zt_record_result(zt_recorder *recorder, const zt_spec *spec, zt_view *placeholder);

/* An array to write and then read, any number of times. It takes memory only while it is needed,
 * and none if it is fused away, so a new one for each value costs nothing. */
zt_status zt_record_temporary(zt_recorder *recorder, const zt_spec *spec, zt_view *placeholder);

/* A copy, made now, of an array in host memory. It can only be read. */
zt_status zt_record_constant(zt_recorder *recorder, const zt_view *value, zt_view *placeholder);

/* Loops
 *
 * `body` is called once, to record one turn. It hands values on to the next turn by writing to
 * temporaries or results from before the loop. Its own temporaries last only for the turn, and it
 * cannot declare arguments or results. Loops may be nested 32 deep. */

zt_status zt_record_for(zt_recorder *recorder, int64_t turns, zt_record_function *body,
                        void *context);

/* Tests `condition`, a bool placeholder of rank 0, before each turn. */
zt_status zt_record_while(zt_recorder *recorder, const zt_view *condition, zt_record_function *body,
                          void *context);

/* The next two are for the body of zt_record_for. */

/* In turn i, `row` is array[i], and can only be read. The array comes from before the loop, has a
 * row for each turn, and is not written to in the loop. To go backwards, pass a flipped view. */
zt_status zt_record_row(zt_recorder *recorder, const zt_view *array, zt_view *row);

/* A new temporary, for use after the loop, whose row i is what `row` holds at this point of turn i.
 */
zt_status zt_record_stack(zt_recorder *recorder, const zt_view *row, zt_view *stacked);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
