/* Between the order of a matrix's rows and the exchanges that lead to it, in int64. Each exchange
 * depends on the last, so a thread does all those of one matrix. */
#include "cuda/stacks.cuh"

using namespace zt;

namespace {

__global__ void apply_swaps(const int64_t *swaps, int64_t *orders, int64_t count, int64_t steps,
                            int64_t rows) {
    for (int64_t k = grid_thread(); k < count; k += grid_threads()) {
        int64_t *order = orders + k * rows;
        for (int64_t i = 0; i < rows; i++)
            order[i] = i;
        for (int64_t i = 0; i < steps; i++)
            if (int64_t place = swaps[k * steps + i]; place >= 0 && place < rows)
                exchange(order[i], order[place]);
    }
}

/* There may be fewer exchanges than rows. One that is out of range is passed over. */
zt_status order_after(const zt_view *arrays, const int64_t *) {
    int last = arrays[1].rank - 1;
    int64_t count = zt_size(last, arrays[1].shape);
    return launch(apply_swaps, {blocks_for(count)}, (const int64_t *)arrays[0].data,
                  (int64_t *)arrays[1].data, count, arrays[0].shape[last], arrays[1].shape[last]);
}

/* A row that step i displaces goes to swaps[i], so it is found by following those. */
__global__ void find_swaps(const int64_t *orders, int64_t *swaps, int64_t count, int64_t rows) {
    for (int64_t k = grid_thread(); k < count; k += grid_threads()) {
        for (int64_t i = 0; i < rows; i++) {
            int64_t place = orders[k * rows + i];
            while (place < i && swaps[k * rows + place] > place)
                place = swaps[k * rows + place];
            swaps[k * rows + i] = place;
        }
    }
}

zt_status swaps_for(const zt_view *arrays, const int64_t *) {
    int last = arrays[1].rank - 1;
    int64_t count = zt_size(last, arrays[1].shape);
    return launch(find_swaps, {blocks_for(count)}, (const int64_t *)arrays[0].data,
                  (int64_t *)arrays[1].data, count, arrays[1].shape[last]);
}

} // namespace

ZT_ROUTINE(order_after)
ZT_ROUTINE(swaps_for)
