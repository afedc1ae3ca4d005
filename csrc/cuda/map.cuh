/* The elementwise kernel. Its first blocks each take a tile, in which arrays move in packets of
 * 16 bytes as far as their layout allows. The others take what is left, or everything if the dtypes
 * or the outputs do not suit tiles, one element of any dtype at a time.
 *
 * It is made from a function F, which derives from `map_function` and has
 *
 *     static __device__ void apply(const input *in, const double *params, output *out);
 */
#pragma once

#include "core/op_table.h"
#include "cuda/packing.cuh"
#include "cuda/walk.cuh"

namespace zt {

constexpr int PACKET_BYTES = 16;

template <class Input, int input_count, class Output, int output_count, bool is_light,
          int condition_input = -1>
struct map_function {
    using input = Input;
    using output = Output;
    static constexpr int inputs = input_count, outputs = output_count;
    /* The input that lies in memory as bool, if any. */
    static constexpr int condition = condition_input;
    static constexpr int widest = ZT_MAX(sizeof(Input), sizeof(Output));
    /* A thread's elements in a tile: enough loads in flight to keep the memory busy. A function
     * that is not light would gain nothing from the copies of its code, and has no tiles. */
    static constexpr int slots = !is_light ? 0 : (widest < 4 ? 1 : 2) * PACKET_BYTES / widest;
    /* Whether, in tiles, 16-bit floats may stand in for all of its float32 arrays. */
    static constexpr bool narrows = dtype_of<Input> == ZT_FLOAT32 &&
                                    (dtype_of<Output> == ZT_FLOAT32 || dtype_of<Output> == ZT_BOOL);
};

/* How a tile gets at an array. A scalar from the host is BY_VALUE outside the tiles too. */
enum map_access { BY_PACKETS, BY_ELEMENTS, BY_VALUE };

struct map_array {
    char *data;
    zt_dtype dtype;
    map_access access;
    int64_t stride; /* in the innermost loop */
    alignas(8) char value[ZT_MAX_ITEMSIZE];
};

struct map_arguments {
    uint32_t size, tiles;
    zt_dtype floats; /* how tiles store what F takes or gives as float32 */
    double params[ZT_MAX_PARAMS];
    map_array arrays[ZT_MAX_ARRAYS];
    walk<ZT_MAX_ARRAYS> loops;
};

/* One thread's share of a tile. Adjacent threads have adjacent packets. */
template <class F> struct tile {
    using input = typename F::input;
    using output = typename F::output;

    input in[F::inputs][F::slots];
    output out[F::outputs][F::slots];
    int64_t offsets[2][F::inputs + F::outputs];

    template <bool narrow> static constexpr int width = PACKET_BYTES / (narrow ? 2 : F::widest);

    template <bool narrow> __device__ __forceinline__ void load(const map_arguments &a) {
        constexpr int W = width<narrow>, PACKETS = F::slots / W;
        sealed<stored_as<input, narrow>, W> packets[F::inputs][PACKETS];
        sealed<boolean, W> truths[PACKETS];
        ZT_UNROLL
        for (int p = 0; p < PACKETS; p++)
            a.loops.locate(((blockIdx.x * PACKETS + p) * BLOCK + threadIdx.x) * W, offsets[p]);

        /* Every load is under way before the first is waited for. */
        ZT_UNROLL
        for (int k = 0; k < F::inputs; k++) {
            if (k == F::condition)
                fetch(a.arrays[k], k, truths);
            else
                fetch(a.arrays[k], k, packets[k]);
        }
        ZT_UNROLL
        for (int k = 0; k < F::inputs; k++) {
            if (a.arrays[k].access == BY_VALUE) {
                ZT_UNROLL
                for (input &x : in[k])
                    x = *(const input *)a.arrays[k].value;
                continue;
            }
            ZT_UNROLL
            for (int p = 0; p < PACKETS; p++) {
                if (k == F::condition)
                    unpack(truths[p], a.floats, &in[k][p * W]);
                else
                    unpack(packets[k][p], a.floats, &in[k][p * W]);
            }
        }
    }

    template <class T, int W, int PACKETS>
    __device__ __forceinline__ void fetch(const map_array &array, int k,
                                          sealed<T, W> (&packets)[PACKETS]) const {
        if (array.access == BY_PACKETS) {
            ZT_UNROLL
            for (int p = 0; p < PACKETS; p++)
                packets[p] = *(const sealed<T, W> *)(array.data + offsets[p][k]);
        } else if (array.access == BY_ELEMENTS) {
            ZT_UNROLL
            for (int p = 0; p < PACKETS; p++)
                packets[p].gather(array.data + offsets[p][k], array.stride);
        }
    }

    __device__ __forceinline__ void compute(const double *params) {
        ZT_UNROLL
        for (int slot = 0; slot < F::slots; slot++) {
            input x[F::inputs];
            output y[F::outputs];
            ZT_UNROLL
            for (int k = 0; k < F::inputs; k++)
                x[k] = in[k][slot];
            F::apply(x, params, y);
            ZT_UNROLL
            for (int k = 0; k < F::outputs; k++)
                out[k][slot] = y[k];
        }
    }

    template <bool narrow> __device__ __forceinline__ void store(const map_arguments &a) const {
        constexpr int W = width<narrow>;
        using stored = packet<stored_as<output, narrow>, W>;
        ZT_UNROLL
        for (int k = 0; k < F::outputs; k++) {
            ZT_UNROLL
            for (int p = 0; p < F::slots / W; p++) {
                stored result;
                pack(&out[k][p * W], a.floats, result);
                *(stored *)(a.arrays[F::inputs + k].data + offsets[p][F::inputs + k]) = result;
            }
        }
    }
};

template <class F> ZT_INLINE void map_tile(const map_arguments &a) {
    bool narrow = F::narrows && a.floats != ZT_FLOAT32;
    tile<F> t;
    narrow ? t.template load<F::narrows>(a) : t.template load<false>(a);
    t.compute(a.params);
    narrow ? t.template store<F::narrows>(a) : t.template store<false>(a);
}

template <class F> ZT_INLINE void map_elements(const map_arguments &a) {
    using input = typename F::input;
    uint32_t first = (a.tiles * F::slots + blockIdx.x - a.tiles) * BLOCK + threadIdx.x;
#pragma unroll 1
    for (uint32_t position = first; position < a.size; position += (gridDim.x - a.tiles) * BLOCK) {
        int64_t offsets[F::inputs + F::outputs];
        input in[F::inputs];
        typename F::output out[F::outputs];
        a.loops.locate(position, offsets);
        ZT_UNROLL
        for (int k = 0; k < F::inputs; k++) {
            const map_array &array = a.arrays[k];
            in[k] = array.access == BY_VALUE ? *(const input *)array.value
                                             : load<input>(array.data + offsets[k], array.dtype);
        }
        F::apply(in, a.params, out);
        ZT_UNROLL
        for (int k = F::inputs; k < F::inputs + F::outputs; k++)
            store(a.arrays[k].data + offsets[k], a.arrays[k].dtype, out[k - F::inputs]);
    }
}

/* Unless told that one resident block will do, ptxas spills registers to fit more. */
template <class F>
__global__ void __launch_bounds__(BLOCK, 1) map(const __grid_constant__ map_arguments a) {
    if constexpr (F::slots > 0)
        if (blockIdx.x < a.tiles)
            return map_tile<F>(a);
    map_elements<F>(a);
}

/* What the driver needs to know of a kernel. */
struct map_kernel {
    void (*function)(map_arguments);
    zt_dtype input, output;
    int inputs, condition, slots;
    bool narrows;

    template <class F> static constexpr map_kernel of() {
        return {map<F>,
                dtype_of<typename F::input>,
                dtype_of<typename F::output>,
                F::inputs,
                F::condition,
                F::slots,
                F::narrows};
    }
};

/* By op, precision and a job's `wrt`. Each unit enters its kernels when the extension is loaded. */
extern map_kernel op_kernels[ZT_OP_COUNT][ZT_COMPLEX128 + 1][5];

map_kernel conversion_kernel(zt_dtype from, zt_dtype to);

} // namespace zt
