/* Each thread starts on its own share of a job, so that in a run of calls it meets data that is
 * still in its cache, and then helps with the others'. The caller works too, and never waits for a
 * worker that has not yet arrived. */
#define _GNU_SOURCE
#include "cpu/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "core/compiler.h"
#include "core/error.h"
#include "cpu/isa.h"
#include "cpu/processors.h"
#include "ztensor/cpu.h"

/* In the units of `cost`: about 0.05 ns with AVX-512, and twice that or more without. */
#define WORK_PER_THREAD 40e3    /* what pays for handing over to a worker that is awake */
#define WORK_WORTH_WAKING 600e3 /* and to one that sleeps */
#define WORK_PER_CHUNK 4e6      /* bounds the wait for the last chunk */

enum { AVX512_INDEX = 2 }; /* in ZT_EACH_ISA */
enum { CHUNKS_PER_THREAD = 4, SPIN_NANOSECONDS = 60000, ASKING_NANOSECONDS = 100000000 };

/* The gate: a job's number, its thread count while workers may enter, and how many are inside. */
#define GATE(job, threads) ((uint64_t)(job) << 32 | (uint64_t)(threads) << 16)
#define GATE_JOB(gate) ((uint32_t)((gate) >> 32))
#define GATE_THREADS(gate) ((int)((gate) >> 16 & 0xffff))
#define GATE_INSIDE(gate) ((int)((gate) & 0xffff))

typedef struct share {
    _Alignas(64) atomic_int_fast64_t next;
    int64_t end;
} share;

static struct {
    _Alignas(64) atomic_uint_fast64_t gate;
    zt_task *task;
    void *context;
    int64_t chunk;
    atomic_bool is_abandoned;

    _Alignas(64) atomic_bool taken;
    int workers;
    int64_t last_call;
    atomic_int limit, sleepers;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    share shares[ZT_MAX_THREADS];
} pool;

/* Set in workers. Not _Thread_local, whose first use aborts if glibc cannot allocate for it. */
static pthread_key_t worker_mark;

bool (*zt_interruption)(void);

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

bool zt_is_interrupted(void) {
    static _Thread_local int64_t next_asking;
    zt_get_num_threads(); /* which sets the pool up */
    if (pthread_getspecific(worker_mark))
        return pool.is_abandoned;
    if (!zt_interruption || now() < next_asking)
        return false;
    if (zt_interruption())
        return true;
    next_asking = now() + ASKING_NANOSECONDS;
    return false;
}

static zt_status interrupted(void) {
    return ZT_FAIL(ZT_INTERRUPTED, "the op was interrupted");
}

/* False if the job was given up, which it is for the thread that `watches` to decide. */
static bool work(int self, int threads, bool watches) {
    for (int k = 0; k < threads; k++) {
        share *s = &pool.shares[(self + k) % threads];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            int64_t begin = atomic_fetch_add_explicit(&s->next, pool.chunk, memory_order_relaxed);
            if (begin < s->end)
                pool.task(pool.context, begin, ZT_MIN(begin + pool.chunk, s->end));
            if (watches ? zt_is_interrupted() : pool.is_abandoned)
                return false;
        }
    }
    return true;
}

static uint64_t await_job(uint32_t last_job, int64_t spin_until) {
    while (GATE_JOB(pool.gate) == last_job && now() < spin_until)
        relax();
    if (GATE_JOB(pool.gate) == last_job) {
        pthread_mutex_lock(&pool.mutex);
        pool.sleepers++;
        while (GATE_JOB(pool.gate) == last_job)
            pthread_cond_wait(&pool.wake, &pool.mutex);
        pool.sleepers--;
        pthread_mutex_unlock(&pool.mutex);
    }
    return pool.gate;
}

static void *serve(void *own_share) {
    int self = (int)((share *)own_share - pool.shares);
    pthread_setspecific(worker_mark, own_share);
    for (uint32_t job = 0;;) {
        uint_fast64_t gate = await_job(job, self < pool.limit ? now() + SPIN_NANOSECONDS : 0);
        while (self < GATE_THREADS(gate)) {
            if (atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1)) {
                work(self, GATE_THREADS(gate), false);
                pool.gate--;
                break;
            }
        }
        job = GATE_JOB(gate);
    }
    return NULL;
}

/* Also the state of a forked child, which has none of the workers. */
static void reset(void) {
    pool.gate = 0;
    pool.taken = false;
    pool.is_abandoned = false;
    pool.workers = 0;
    pool.sleepers = 0;
    pthread_mutex_init(&pool.mutex, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

/* OMP_NUM_THREADS may be a list, whose first entry is the outermost level's. */
static long count_from_environment(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static void set_up(void) {
    reset();
    pthread_key_create(&worker_mark, NULL);
    pthread_atfork(NULL, NULL, reset);
    long count = count_from_environment("ZTENSOR_NUM_THREADS");
    if (count < 1)
        count = count_from_environment("OMP_NUM_THREADS");
    if (count < 1)
        count = zt_usable_processors("/proc/self");
    pool.limit = (int)ZT_MAX(1, ZT_MIN(count, ZT_MAX_THREADS));
}

int zt_get_num_threads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return pool.limit;
}

zt_status zt_set_num_threads(int count) {
    if (count < 1 || count > ZT_MAX_THREADS)
        return ZT_FAIL(ZT_ERROR_VALUE, "the thread count must be from 1 to the limit of %d",
                       ZT_MAX_THREADS);
    zt_get_num_threads();
    pool.limit = count;
    return ZT_OK;
}

/* Signals stay with the program's own threads. If the system refuses a thread, the others take
 * its share. */
static void start_workers(int wanted) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    while (pool.workers < wanted &&
           pthread_create(&thread, NULL, serve, &pool.shares[pool.workers + 1]) == 0) {
        pthread_detach(thread);
        pool.workers++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static int64_t chunk_length(int64_t count, int64_t grain, double chunks) {
    int64_t grains = ZT_CEIL_DIV(count, grain);
    return ((int64_t)((double)grains / chunks) + 1) * grain;
}

static void divide(int64_t count, int64_t grain, double total_work, int threads) {
    int64_t grains = ZT_CEIL_DIV(count, grain);
    double chunks = ZT_MAX(threads * CHUNKS_PER_THREAD, total_work / WORK_PER_CHUNK);
    pool.chunk = chunk_length(count, grain, chunks);
    int64_t begin = 0;
    for (int k = 0; k < threads; k++) {
        int64_t end = begin + (grains / threads + (k < grains % threads)) * grain;
        atomic_store_explicit(&pool.shares[k].next, begin, memory_order_relaxed);
        pool.shares[k].end = ZT_MIN(end, count);
        begin = end;
    }
}

static zt_status work_alone(int64_t count, int64_t chunk, zt_task *task, void *context) {
    for (int64_t begin = 0, n; begin < count; begin += n) {
        n = ZT_MIN(chunk, count - begin);
        task(context, begin, begin + n);
        if (zt_is_interrupted())
            return interrupted();
    }
    return ZT_OK;
}

/* Closes the gate and waits for those inside. Tells whether the job is still whole. */
static bool finish(bool is_whole, bool watches) {
    pool.gate &= ~GATE(0, 0xffff);
    for (int64_t spins = 0; GATE_INSIDE(pool.gate) > 0; spins++) {
        if (!is_whole)
            pool.is_abandoned = true;
        else if (watches)
            is_whole = !zt_is_interrupted();
        spins < 4096 ? relax() : (void)sched_yield();
    }
    atomic_store_explicit(&pool.is_abandoned, false, memory_order_relaxed);
    pool.last_call = now();
    atomic_store_explicit(&pool.taken, false, memory_order_release);
    return is_whole;
}

zt_status zt_parallel_for(int64_t count, int64_t grain, double cost, zt_task *task, void *context) {
    double total_work = (double)count * cost;
    bool is_long = total_work >= ZT_LONG_WORK;
    int threads = 1;
    double per_thread = WORK_PER_THREAD / (zt_isa_index() < AVX512_INDEX ? 2 : 1);
    if (total_work >= per_thread) {
        int64_t useful = ZT_MIN(ZT_CEIL_DIV(count, grain), zt_get_num_threads());
        threads = (int)ZT_MIN((double)useful, 1 + total_work / per_thread);
    }
    if (threads < 2 || atomic_exchange(&pool.taken, true)) {
        if (is_long)
            return work_alone(count, chunk_length(count, grain, total_work / ZT_LONG_WORK), task,
                              context);
        if (count > 0)
            task(context, 0, count);
        return ZT_OK;
    }
    if (pool.workers < threads - 1)
        start_workers(threads - 1);
    pool.task = task;
    pool.context = context;
    divide(count, grain, total_work, threads);
    pool.gate = GATE(GATE_JOB(pool.gate) + 1, threads);

    /* Waking pays for a short job only if more of them follow, as they do in a loop. */
    if (pool.workers - pool.sleepers < threads - 1 &&
        (total_work >= WORK_WORTH_WAKING || now() - pool.last_call < SPIN_NANOSECONDS)) {
        pthread_mutex_lock(&pool.mutex);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.mutex);
    }
    return finish(work(0, threads, is_long), is_long) ? ZT_OK : interrupted();
}
