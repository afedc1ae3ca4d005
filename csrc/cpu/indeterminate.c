#include "cpu/indeterminate.h"

_Atomic uint64_t zt_indeterminate_word;

uint64_t zt_indeterminate_count(void) {
    uint64_t word = atomic_load(&zt_indeterminate_word), expected = word;
    /* If this fails, another reader has done it. */
    if (word & 1)
        atomic_compare_exchange_strong(&zt_indeterminate_word, &expected, word + 1);
    return (word + 1) / 2;
}
