/* Tells the autodiff when a gradient kernel has met an infinite or undefined derivative.
 *
 * Any thread's kernel advances the one count, so a change is a reason to look and proves nothing.
 * An unchanged count proves that it did not happen. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Twice the count, less one from a report until it is read. Further reports meanwhile only read
 * the word, so threads do not fight over its cache line. */
extern _Atomic uint64_t zt_indeterminate_word;

static inline void zt_report_indeterminate(void) {
    if (!(atomic_load_explicit(&zt_indeterminate_word, memory_order_relaxed) & 1))
        atomic_fetch_or_explicit(&zt_indeterminate_word, 1, memory_order_relaxed);
}

uint64_t zt_indeterminate_count(void);
