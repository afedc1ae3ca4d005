/* One of NVIDIA's libraries. Together they are most of a gigabyte, so each is loaded when it is
 * first called, and everything else works without them. */
#pragma once

#include <dlfcn.h>

#include <mutex>

#include "cuda/runtime.cuh"

#define ZT_TEXT_OF(number) #number
#define ZT_LIBRARY_FILE(name, major) "lib" name ".so." ZT_TEXT_OF(major)

/* Returns from the calling function if the call fails. Its arguments are checked by the header. */
#define ZT_CALL_IN(library, function, ...) \
    ZT_TRY(library.call<decltype(function)>(#function, __VA_ARGS__))

namespace zt {

struct library {
    const char *file;
    int out_of_memory; /* the status that says so */
    /* Whether its callers give it ZT_STREAM, and keep what it works with for good. Other libraries
     * stay in the legacy default stream, and so their work cannot be recorded in a graph. */
    bool can_be_recorded = false;
    void *code = nullptr;
    /* Held by callers, since a handle must not serve two threads at once. */
    std::mutex in_use = {};

    template <class Function, class... Arguments>
    zt_status call(const char *name, Arguments... arguments) {
        if (!can_be_recorded)
            ZT_TRY(refuse_if_recording());
        code = code ? code : dlopen(file, RTLD_LAZY | RTLD_LOCAL);
        auto *function = code ? (Function *)dlsym(code, name) : nullptr;
        if (!function)
            return ZT_FAIL(ZT_ERROR_DEVICE, "on cuda it needs the toolkit's %s: %s", file,
                           dlerror());
        device_scope scope;
        ZT_TRY(scope.enter());
        if (int status = function(arguments...))
            return ZT_FAIL(status == out_of_memory ? ZT_ERROR_MEMORY : ZT_ERROR_DEVICE,
                           "%s failed with status %d", name, status);
        return ZT_OK;
    }
};

} // namespace zt
