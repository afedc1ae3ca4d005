/* Runs a grid on the calling thread, one block after another.
 *
 * A fiber runs one CUDA thread after another until one has to wait for others; then a second fiber
 * carries on. So a kernel without barriers is a plain loop. Launches take their blocks and threads
 * forwards and backwards by turns, so that a missing barrier shows. */
#undef _FORTIFY_SOURCE /* which forbids longjmp between stacks */
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <deque>
#include <vector>

#include "cuda_runtime.h"

constexpr unsigned MOST_THREADS = 1024;
constexpr size_t MOST_SHARED_BYTES = 48 << 10, STACK_BYTES = 256 << 10;

/* For tests to read. */
__attribute__((visibility("default"))) int64_t emulated_launches;

dim3 threadIdx, blockIdx, blockDim, gridDim;
__shared__ __align__(16) char zt_dynamic_shared[MOST_SHARED_BYTES];

const emulator::region emulator::stacks = {mmap(nullptr, MOST_THREADS *STACK_BYTES,
                                                PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                                           MOST_THREADS * STACK_BYTES};

namespace {

struct fiber {
    jmp_buf place;
};

struct thread {
    fiber *runner;
    unsigned mask;
    uint64_t value;
    int source;
    emulator::meeting outcome;
};

struct warp {
    unsigned alive, waiting;
};

void (*body)(void *), *body_context;
bool backwards;
unsigned thread_count, started, alive, current, fiber_count;
thread threads[MOST_THREADS];
warp warps[MOST_THREADS / 32];
std::vector<unsigned> at_barrier;
int barrier_votes, barrier_outcome;
std::deque<unsigned> ready;
std::vector<fiber *> idle;
fiber scheduler, *running;

void switch_to(fiber *next) {
    fiber *own = running;
    running = next;
    if (!_setjmp(own->place))
        _longjmp(next->place, 1);
}

dim3 index_in(dim3 size, uint64_t n) {
    if (n < size.x)
        return {(unsigned)n, 0, 0};
    return {(unsigned)(n % size.x), (unsigned)(n / size.x % size.y),
            (unsigned)(n / size.x / size.y)};
}

void become(unsigned index) {
    current = index;
    threadIdx = index_in(blockDim, index);
}

void wake(unsigned index) {
    backwards ? ready.push_front(index) : ready.push_back(index);
}

void open_barrier_if_full() {
    if (at_barrier.empty() || at_barrier.size() < alive)
        return;
    ready.insert(ready.end(), at_barrier.begin(), at_barrier.end());
    at_barrier.clear();
    barrier_outcome = barrier_votes;
    barrier_votes = 0;
}

void hold_meeting_if_full(unsigned warp_index, unsigned mask) {
    warp &w = warps[warp_index];
    thread *lanes = &threads[32 * warp_index];
    unsigned present = mask & w.alive, nonzero = 0;
    if ((w.waiting & present) != present)
        return;
    for (int lane = 0; lane < 32; lane++) {
        if (!(present >> lane & 1))
            continue;
        if (lanes[lane].mask != mask)
            return;
        nonzero |= (unsigned)(lanes[lane].value != 0) << lane;
    }
    for (int lane = 0; lane < 32; lane++) {
        if (!(present >> lane & 1))
            continue;
        int source = lanes[lane].source;
        lanes[lane].outcome = {present >> source & 1 ? lanes[source].value : ~0ULL, nonzero};
        wake(32 * warp_index + lane);
    }
    w.waiting &= ~present;
}

/* Nobody waits for a thread that has returned. */
void retire() {
    warp &w = warps[current / 32];
    alive--;
    w.alive &= ~(1U << current % 32);
    for (int lane = 0; lane < 32 && w.waiting; lane++)
        if (w.waiting >> lane & 1)
            hold_meeting_if_full(current / 32, threads[current / 32 * 32 + lane].mask);
    open_barrier_if_full();
}

void run_threads() {
    for (;;) {
        switch_to(&scheduler);
        while (started < thread_count) {
            become(backwards ? thread_count - 1 - started : started);
            started++;
            body(body_context);
            retire();
        }
        idle.push_back(running);
    }
}

/* swapcontext makes a system call, so it is used only to get onto a new stack. */
fiber *idle_fiber() {
    if (!idle.empty()) {
        fiber *found = idle.back();
        idle.pop_back();
        return found;
    }
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_stack.ss_sp = (char *)emulator::stacks.start + fiber_count++ * STACK_BYTES;
    makecontext(&context, run_threads, 0);
    fiber *const made = running = new fiber;
    if (!_setjmp(scheduler.place))
        setcontext(&context);
    return made;
}

void wait_for_others() {
    threads[current].runner = running;
    switch_to(&scheduler);
}

void run_block() {
    started = 0;
    alive = thread_count;
    for (unsigned first = 0; first < thread_count; first += 32)
        warps[first / 32] = {thread_count - first < 32 ? (1U << thread_count % 32) - 1 : ~0U, 0};
    while (alive > 0) {
        if (!ready.empty()) {
            become(ready.front());
            ready.pop_front();
            switch_to(threads[current].runner);
        } else if (started < thread_count) {
            switch_to(idle_fiber());
        } else {
            emulator::fault("the threads of a block wait for each other for ever");
        }
    }
}

} // namespace

int __syncthreads_count(int predicate) {
    barrier_votes += predicate != 0;
    at_barrier.push_back(current);
    open_barrier_if_full();
    wait_for_others();
    return barrier_outcome;
}

int emulator::lane() {
    return (int)(current % 32);
}

int emulator::group_start(int width) {
    if (width < 1 || width > 32 || (width & (width - 1)))
        fault("the width of a shuffle is not a power of two up to 32");
    return lane() & -width;
}

emulator::meeting emulator::meet(unsigned mask, uint64_t value, int source) {
    if (!(mask >> lane() & 1))
        fault("a thread is not in its own warp mask");
    threads[current] = {nullptr, mask, value, source, {}};
    warps[current / 32].waiting |= 1U << lane();
    hold_meeting_if_full(current / 32, mask);
    wait_for_others();
    return threads[current].outcome;
}

bool emulator::is_valid(const cudaLaunchConfig_t &config) {
    dim3 grid = config.gridDim, block = config.blockDim;
    uint64_t count = (uint64_t)block.x * block.y * block.z;
    return grid.x > 0 && grid.y > 0 && grid.z > 0 && grid.x <= INT32_MAX && grid.y <= 65535 &&
           grid.z <= 65535 && count > 0 && count <= MOST_THREADS && block.z <= 64 &&
           config.dynamicSmemBytes <= MOST_SHARED_BYTES;
}

void emulator::launch(const cudaLaunchConfig_t &config, void (*code)(void *), region context) {
    device_access access;
    watch_kernel(context);
    emulated_launches++;
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    thread_count = blockDim.x * blockDim.y * blockDim.z;
    body = code;
    body_context = context.start;
    running = &scheduler;
    backwards = !backwards;
    uint64_t blocks = (uint64_t)gridDim.x * gridDim.y * gridDim.z;
    for (uint64_t n = 0; n < blocks; n++) {
        blockIdx = index_in(gridDim, backwards ? blocks - 1 - n : n);
        memset(zt_dynamic_shared, 0xff, config.dynamicSmemBytes);
        run_block();
    }
}
