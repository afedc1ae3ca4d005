/* Copies by index. A dense row that shares an index moves in wide words. */
#include "cuda/executor.h"
#include "cuda/indices.cuh"
#include "cuda/words.cuh"

using namespace zt;

namespace {

enum { SOURCE = ZT_TAKE_SOURCE, INDICES = ZT_TAKE_INDICES, OUT = ZT_TAKE_OUT, ARRAYS };

/* The loops go over runs, each an element or such a row. */
struct take_arguments {
    char *data[ARRAYS];
    int64_t length, source_stride, out_stride, words; /* the strides are those of the index */
    period run;
    walk<ARRAYS> loops;
};

template <class Word>
__global__ void __launch_bounds__(BLOCK) take(const __grid_constant__ take_arguments a) {
    copy_words<Word>(a.words, [&](int64_t word, char *&from, char *&to) {
        int64_t offsets[ARRAYS];
        a.loops.locate(a.run.split(word), offsets);
        int64_t index =
            safe_index(*(const int64_t *)(a.data[INDICES] + offsets[INDICES]), a.length);
        from = a.data[SOURCE] + offsets[SOURCE] + index * a.source_stride +
               word * (int64_t)sizeof(Word);
        to = a.data[OUT] + offsets[OUT] + index * a.out_stride + word * (int64_t)sizeof(Word);
    });
}

zt_status copy_by_index(const zt_take_job *job, bool moves_source) {
    const zt_plan &plan = job->plan;
    const zt_plan_array *arrays = plan.arrays;
    int64_t size = zt_itemsize(arrays[OUT].dtype);
    int first = zt_take_moves_runs(&plan, 0, size);
    int64_t run_bytes = first ? plan.shape[0] * size : size;
    uintptr_t offsets = (uintptr_t)(run_bytes | job->stride) | (uintptr_t)arrays[SOURCE].data |
                        (uintptr_t)arrays[OUT].data;
    for (int loop = first; loop < plan.rank; loop++)
        offsets |= (uintptr_t)(arrays[SOURCE].strides[loop] | arrays[OUT].strides[loop]);
    int64_t word = widest_word(offsets);

    take_arguments a = {
        {arrays[SOURCE].data, arrays[INDICES].data, arrays[OUT].data},
        job->length,
        moves_source ? job->stride : 0,
        moves_source ? 0 : job->stride,
        plan.size * size / word,
        period::of(run_bytes / word),
        walk<ARRAYS>::over(plan.rank - first, plan.shape + first, ARRAYS,
                           [&](int k, int loop) { return arrays[k].strides[first + loop]; })};
    return with_word(word, [&](auto zero) {
        return launch(take<decltype(zero)>, {blocks_for(a.words, WORDS_PER_THREAD * BLOCK)}, a);
    });
}

} // namespace

zt_status zt_cuda_take(const zt_take_job *job) {
    return copy_by_index(job, true);
}

zt_status zt_cuda_put(const zt_take_job *job) {
    return copy_by_index(job, false);
}
