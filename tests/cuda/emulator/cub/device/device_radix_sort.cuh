/* The part of CUB that the back end uses. It stands in for the toolkit's header of this name. */
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "cuda_runtime.h"

namespace cub {

template <class T> struct DoubleBuffer {
    T *d_buffers[2];
    int selector = 0;

    DoubleBuffer(T *current, T *alternate) : d_buffers{current, alternate} {}
    T *Current() const { return d_buffers[selector]; }
    T *Alternate() const { return d_buffers[!selector]; }
};

struct DeviceRadixSort {
    /* Either buffer may end up with the result, and the other is spoilt. */
    template <class Key, class Value, class Count>
    static cudaError_t SortPairs(void *workspace, size_t &bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, Count count, int begin_bit,
                                 int end_bit, cudaStream_t stream) {
        size_t needed = 1000 + count / 8;
        if (!workspace)
            return bytes = needed, cudaSuccess;
        if (bytes < needed || begin_bit < 0 || end_bit <= begin_bit ||
            end_bit > 8 * (int)sizeof(Key))
            return cudaErrorInvalidValue;
        DoubleBuffer<Key> given_keys = keys;
        DoubleBuffer<Value> given_values = values;
        int passes = (end_bit - begin_bit + 7) / 8;
        keys.selector ^= passes % 2;
        values.selector ^= passes % 2;
        emulator::queue(stream, [=] {
            emulator::device_access access;
            spoil((char *)workspace, needed);
            spoil(given_keys.Alternate(), count);
            spoil(given_values.Alternate(), count);
            std::vector<std::pair<Key, Value>> pairs(count);
            for (Count i = 0; i < count; i++)
                pairs[i] = {given_keys.Current()[i], given_values.Current()[i]};
            spoil(given_keys.Current(), count);
            spoil(given_values.Current(), count);
            auto digits = [&](Key key) {
                return (uint64_t)key << (64 - end_bit) >> (64 - end_bit + begin_bit);
            };
            std::stable_sort(pairs.begin(), pairs.end(),
                             [&](auto a, auto b) { return digits(a.first) < digits(b.first); });
            for (Count i = 0; i < count; i++)
                std::tie(keys.Current()[i], values.Current()[i]) = pairs[i];
        });
        return cudaSuccess;
    }

  private:
    template <class T> static void spoil(T *data, size_t count) {
        if (!emulator::is_device_memory(data, count * sizeof(T)))
            emulator::fault("CUB is given an array that is not within one allocation");
        memset(data, 0xff, count * sizeof(T));
    }
};

} // namespace cub
