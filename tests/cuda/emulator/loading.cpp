/* The linker sends the back end's dlopen here, which makes this module each of NVIDIA's libraries.
 */
#include <dlfcn.h>
#include <string.h>

extern "C" void *__real_dlopen(const char *file, int mode);

extern "C" void *__wrap_dlopen(const char *file, int mode) {
    static const char *const emulated[] = {"libcublas.so.13", "libcufft.so.12",
                                           "libcusolver.so.12"};
    Dl_info self;
    dladdr(emulated, &self);
    for (const char *name : emulated)
        if (!strcmp(file, name))
            return __real_dlopen(self.dli_fname, mode);
    return __real_dlopen(file, mode);
}
