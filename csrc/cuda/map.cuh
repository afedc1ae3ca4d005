/* The elementwise kernel. Its first blocks each take a tile of arrays that can move in packets of
 * 16 bytes. The others take what is left, or everything, by elements of any stride and dtype.
 *
 * It is made from a function F, which derives from `map_function` and has
 *
 *     static __device__ void apply(const input *in, const double *params, output *out);
 */
#pragma once

#include "cuda/element.cuh"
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

struct map_array {
    char *data; /* null for a scalar from the host, which is in `value` */
    zt_dtype dtype;
    bool is_packed; /* in a tile; if not, a packet repeats one element */
    alignas(8) char value[ZT_MAX_ITEMSIZE];
};

struct map_arguments {
    uint32_t size, tiles;
    zt_dtype floats; /* how tiles store what F takes or gives as float32 */
    double params[ZT_MAX_PARAMS];
    map_array arrays[ZT_MAX_ARRAYS];
    walk<ZT_MAX_ARRAYS> loops;
};

/* How a tile's elements lie in memory: as they are, or with 16 bits for each float. */
template <class T, bool narrow> struct storage {
    using type = T;

    template <int N> ZT_INLINE void unpack(const packet<T, N> &p, zt_dtype, T *x) {
        ZT_UNROLL
        for (int i = 0; i < N; i++)
            x[i] = p.elements[i];
    }

    template <int N> ZT_INLINE void pack(const T *x, zt_dtype, packet<T, N> &p) {
        ZT_UNROLL
        for (int i = 0; i < N; i++)
            p.elements[i] = x[i];
    }
};

template <> struct storage<float, true> {
    using type = uint16_t;

    template <int N> ZT_INLINE void unpack(const packet<type, N> &p, zt_dtype dtype, float *x) {
        if (dtype == ZT_FLOAT16) {
            ZT_UNROLL
            for (int i = 0; i < N; i++)
                x[i] = float_of_half(p.elements[i]);
        } else {
            ZT_UNROLL
            for (int i = 0; i < N; i++)
                x[i] = float_of_bits((uint32_t)p.elements[i] << 16);
        }
    }

    template <int N> ZT_INLINE void pack(const float *x, zt_dtype dtype, packet<type, N> &p) {
        if (dtype == ZT_FLOAT16) {
            ZT_UNROLL
            for (int i = 0; i < N; i++)
                p.elements[i] = half_of_float(x[i]);
        } else {
            ZT_UNROLL
            for (int i = 0; i < N; i++)
                p.elements[i] = bfloat_of_float(x[i]);
        }
    }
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
        using stored = typename storage<input, narrow>::type;
        packet<stored, W> packets[F::inputs][PACKETS];
        packet<boolean, W> truths[PACKETS];
        ZT_UNROLL
        for (int p = 0; p < PACKETS; p++)
            a.loops.locate(((blockIdx.x * PACKETS + p) * BLOCK + threadIdx.x) * W, offsets[p]);

        /* Every load is under way before the first is waited for. */
        ZT_UNROLL
        for (int k = 0; k < F::inputs; k++) {
            ZT_UNROLL
            for (int p = 0; p < PACKETS; p++) {
                const char *source = a.arrays[k].data + offsets[p][k];
                if (a.arrays[k].is_packed && k == F::condition)
                    truths[p] = *(const packet<boolean, W> *)source;
                else if (a.arrays[k].is_packed)
                    packets[k][p] = *(const packet<stored, W> *)source;
            }
        }
        ZT_UNROLL
        for (int k = 0; k < F::inputs; k++) {
            ZT_UNROLL
            for (int p = 0; p < PACKETS; p++) {
                input *x = &in[k][p * W];
                if (!a.arrays[k].is_packed) {
                    input repeated = load_one<narrow>(a, k, offsets[p][k]);
                    ZT_UNROLL
                    for (int i = 0; i < W; i++)
                        x[i] = repeated;
                } else if (k == F::condition) {
                    ZT_UNROLL
                    for (int i = 0; i < W; i++)
                        x[i] = convert<input>(truths[p].elements[i]);
                } else {
                    storage<input, narrow>::unpack(packets[k][p], a.floats, x);
                }
            }
        }
    }

    template <bool narrow> ZT_INLINE input load_one(const map_arguments &a, int k, int64_t offset) {
        const map_array &array = a.arrays[k];
        if (!array.data)
            return *(const input *)array.value;
        if (k == F::condition)
            return convert<input>(*(const boolean *)(array.data + offset));
        using stored = typename storage<input, narrow>::type;
        packet<stored, 1> one = {*(const stored *)(array.data + offset)};
        input x;
        storage<input, narrow>::unpack(one, a.floats, &x);
        return x;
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
        using stored = packet<typename storage<output, narrow>::type, W>;
        ZT_UNROLL
        for (int k = 0; k < F::outputs; k++) {
            ZT_UNROLL
            for (int p = 0; p < F::slots / W; p++) {
                stored result;
                storage<output, narrow>::pack(&out[k][p * W], a.floats, result);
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
            in[k] = array.data ? load<input>(array.data + offsets[k], array.dtype)
                               : *(const input *)array.value;
        }
        F::apply(in, a.params, out);
        ZT_UNROLL
        for (int k = F::inputs; k < F::inputs + F::outputs; k++)
            store(a.arrays[k].data + offsets[k], a.arrays[k].dtype, out[k - F::inputs]);
    }
}

template <class F>
__global__ void __launch_bounds__(BLOCK) map(const __grid_constant__ map_arguments a) {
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
extern map_kernel op_kernels[ZT_OP_COUNT][ZT_FLOAT64 + 1][5];

map_kernel conversion_kernel(zt_dtype from, zt_dtype to);

} // namespace zt
