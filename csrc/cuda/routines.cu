/* The table of routines, in which each unit enters its own when the extension is loaded. */
#include "cuda/routines.cuh"

#include <map>
#include <string_view>

static auto &routines() {
    static std::map<std::string_view, zt_cuda_routine *> all;
    return all;
}

bool zt::enter_routine(const char *name, zt_cuda_routine *routine) {
    return routines().emplace(name, routine).second;
}

zt_cuda_routine *zt_cuda_find_routine(const char *name) {
    auto found = routines().find(name);
    return found == routines().end() ? nullptr : found->second;
}
