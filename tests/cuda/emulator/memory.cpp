/* Device memory: an arena that host code cannot touch, with poison in and around each allocation.
 * The poison is NaN in every float and -1 in every integer. */
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "cuda_runtime.h"

namespace {

constexpr size_t ARENA_BYTES = size_t{3} << 30, HUGE_PAGE = 2 << 20, MARGIN = 256;
constexpr char POISON = -1;

size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

/* In huge pages, since mprotect takes time for each page: small ones slow the tests sixfold. */
char *const arena = [] {
    void *mapped = mmap(nullptr, ARENA_BYTES + HUGE_PAGE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *start = (char *)round_up((size_t)mapped, HUGE_PAGE);
    madvise(start, ARENA_BYTES, MADV_HUGEPAGE);
    return start;
}();

/* With a protection key, a thread opens the arena for itself alone and without a system call. It is
 * -1 where the processor has none, and mprotect then opens the part that is in use. */
const int key = [] {
    int made = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    if (made >= 0)
        pkey_mprotect(arena, ARENA_BYTES, PROT_READ | PROT_WRITE, made);
    return made;
}();

/* Never destroyed, since Python may free arrays late. */
auto &sizes = *new std::map<const char *, size_t>;
/* What a graph has allocated, and not yet freed. */
auto &of_graphs = *new std::set<void *>;
std::mutex device;
size_t open_bytes;

size_t with_margin(size_t bytes) {
    return round_up(bytes, MARGIN) + MARGIN;
}

void open_allocations() {
    if (key >= 0) {
        pkey_set(key, 0);
        return;
    }
    auto last = sizes.rbegin();
    size_t used = sizes.empty() ? 0 : (size_t)(last->first - arena) + with_margin(last->second);
    open_bytes = round_up(used, HUGE_PAGE);
    mprotect(arena, open_bytes, PROT_READ | PROT_WRITE);
}

char *first_gap(size_t bytes) {
    char *start = arena + MARGIN;
    for (auto [data, size] : sizes) {
        if (start + bytes <= data)
            break;
        start = (char *)data + with_margin(size);
    }
    return start + bytes <= arena + ARENA_BYTES ? start : nullptr;
}

bool is_poison(const char *begin, const char *end) {
    return std::all_of(begin, end, [](char byte) { return byte == POISON; });
}

} // namespace

const emulator::region emulator::arena = {::arena, ARENA_BYTES};

emulator::device_access::device_access() {
    device.lock();
    open_allocations();
}

emulator::device_access::~device_access() {
    key >= 0 ? pkey_set(key, PKEY_DISABLE_ACCESS) : mprotect(arena.start, open_bytes, PROT_NONE);
    device.unlock();
}

bool emulator::is_device_memory(const void *data, size_t bytes) {
    auto found = sizes.upper_bound((const char *)data);
    if (found == sizes.begin())
        return false;
    --found;
    return (const char *)data + bytes <= found->first + found->second;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties) {
    *pool = (cudaMemPool_t)arena;
    bool is_valid = properties->allocType == cudaMemAllocationTypePinned &&
                    properties->location.type == cudaMemLocationTypeDevice;
    return is_valid ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr, void *value) {
    return pool && value ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) {
    return pool ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMallocFromPoolAsync(void **data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
    if (!pool)
        return cudaErrorInvalidValue;
    emulator::device_access access;
    char *start = bytes < ARENA_BYTES ? first_gap(with_margin(bytes)) : nullptr;
    if (!start)
        return cudaErrorMemoryAllocation;
    sizes[start] = bytes;
    open_allocations();
    memset(start - MARGIN, POISON, MARGIN + with_margin(bytes));
    if (emulator::is_recording(stream))
        of_graphs.insert(start);
    *data = start;
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *data, cudaStream_t stream) {
    if (emulator::device_access access; of_graphs.erase(data) != emulator::is_recording(stream))
        emulator::fault("memory is allocated in a graph and freed outside it, or the reverse");
    /* What a graph allocates keeps its address for as long as the graph's node lives. */
    if (emulator::is_recording(stream)) {
        std::shared_ptr<void> owner(data, [](void *own) { cudaFreeAsync(own, cudaStreamLegacy); });
        emulator::queue(stream, [owner] {
            emulator::device_access access;
            memset(owner.get(), POISON, sizes.at((char *)owner.get()));
        });
        return cudaSuccess;
    }
    emulator::device_access access;
    auto found = sizes.find((char *)data);
    if (found == sizes.end())
        emulator::fault("memory is freed that was not allocated");
    auto [start, bytes] = *found;
    if (!is_poison(start - MARGIN, start) || !is_poison(start + bytes, start + with_margin(bytes)))
        emulator::fault("a kernel has written outside an allocation");
    memset(data, POISON, bytes);
    sizes.erase(found);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (emulator::is_recording(stream)) {
        if (kind != cudaMemcpyDeviceToDevice)
            emulator::fault("a graph copies to or from the host, whose memory may be gone by then");
        emulator::queue(stream, [=] {
            if (cudaMemcpyAsync(target, source, bytes, kind, cudaStreamLegacy) != cudaSuccess)
                emulator::fault("a graph copies memory that is not within one allocation");
        });
        return cudaSuccess;
    }
    emulator::device_access access;
    bool to_device = emulator::arena.holds(target), from_device = emulator::arena.holds(source);
    if ((kind != cudaMemcpyDefault && kind != to_device + 2 * from_device) ||
        (to_device && !emulator::is_device_memory(target, bytes)) ||
        (from_device && !emulator::is_device_memory(source, bytes)))
        return cudaErrorInvalidValue;
    memcpy(target, source, bytes);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream) {
    emulator::queue(stream, [=] {
        emulator::device_access access;
        if (!emulator::is_device_memory(target, bytes))
            emulator::fault("memory is set that is not within one allocation");
        memset(target, value, bytes);
    });
    return cudaSuccess;
}
