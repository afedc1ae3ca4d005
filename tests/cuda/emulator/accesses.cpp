/* Ends the process when a kernel touches the host's memory.
 *
 * GCC's -fsanitize=kernel-address makes the back end call __asan_load* or __asan_store* before each
 * access, and leaves those functions to the program. This file and its neighbours go without it. */
#include <link.h>
#include <stdio.h>

#include "cuda_runtime.h"

namespace {

using emulator::region;

/* Where `__device__ const` tables and `__shared__` variables lie, in this extension. */
struct own_segments {
    region constants, thread_locals;
};

thread_local own_segments own;

int find_own_segments(dl_phdr_info *object, size_t, void *) {
    own_segments found = {};
    for (int k = 0; k < object->dlpi_phnum; k++) {
        const ElfW(Phdr) &header = object->dlpi_phdr[k];
        region segment = {(char *)object->dlpi_addr + header.p_vaddr, header.p_memsz};
        if (header.p_type == PT_TLS)
            found.thread_locals = {object->dlpi_tls_data, header.p_memsz};
        else if (header.p_type == PT_LOAD && segment.holds("a constant"))
            found.constants = segment;
    }
    if (found.constants.bytes > 0)
        own = found;
    return found.constants.bytes > 0;
}

region parameters;

__attribute__((noinline)) void check_rare(const void *address, const char *verb) {
    if (own.constants.holds(address) || own.thread_locals.holds(address))
        return;
    char reason[64];
    snprintf(reason, sizeof reason, "a kernel %s host memory, at %p", verb, address);
    emulator::fault(reason);
}

inline void check(const void *address, const char *verb) {
    bool is_in_kernel = emulator::stacks.holds(__builtin_frame_address(0));
    if (is_in_kernel && !emulator::stacks.holds(address) && !emulator::arena.holds(address) &&
        !parameters.holds(address))
        check_rare(address, verb);
}

} // namespace

void emulator::watch_kernel(region its_parameters) {
    if (own.constants.bytes == 0)
        dl_iterate_phdr(find_own_segments, nullptr);
    parameters = its_parameters;
}

#define HOOKS(size, ...)                                        \
    void __asan_load##size##_noabort(void *p, ##__VA_ARGS__) {  \
        check(p, "reads");                                      \
    }                                                           \
    void __asan_store##size##_noabort(void *p, ##__VA_ARGS__) { \
        check(p, "writes");                                     \
    }

extern "C" {

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)
HOOKS(N, long)

void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char *) {}
void __asan_after_dynamic_init() {}

void *checked_memcpy(void *target, const void *source, size_t bytes) {
    check(source, "reads");
    check(target, "writes");
    return memcpy(target, source, bytes);
}
}
