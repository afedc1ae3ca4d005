/* Searches of sorted rows, by bisection. A thread takes a value. */
#include "cuda/block.cuh"
#include "cuda/routines.cuh"
#include "cuda/sort_keys.cuh"
#include "cuda/words.cuh"

using namespace zt;

namespace {

struct searching {
    sort_keys rows, values;
    int64_t length, count;
    period values_of_a_row;
    bool passes_ties;

    __device__ bool passes(int64_t value, int64_t element) const {
        for (int k = 0; k < rows.per_element; k++)
            if (uint64_t a = rows(element, k), b = values(value, k); a != b)
                return a < b;
        return passes_ties;
    }
};

__global__ void bisect(searching s, int64_t *found) {
    for (int64_t i = grid_thread(); i < s.count; i += grid_threads()) {
        int64_t column = i, first = s.values_of_a_row.split(column) * s.length;
        int64_t low = 0, high = s.length;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            if (s.passes(i, first + middle))
                low = middle + 1;
            else
                high = middle;
        }
        found[i] = low;
    }
}

/* rows, values of their dtype -> the insertion points. Each row has an equal share of the values.
 * Option: whether a value goes after its equals. */
zt_status search(const zt_view *arrays, const int64_t *options) {
    const zt_view &rows = arrays[0], &values = arrays[1];
    int64_t count = zt_view_size(&values), share = count;
    for (int axis = 0; axis < rows.rank - 1; axis++)
        share /= rows.shape[axis];
    searching s = {sort_keys::of(rows), sort_keys::of(values), rows.shape[rows.rank - 1], count,
                   period::of(share),   options[0] != 0};
    return launch(bisect, {blocks_for(count)}, s, (int64_t *)arrays[2].data);
}

ZT_ROUTINE(search)

} // namespace
