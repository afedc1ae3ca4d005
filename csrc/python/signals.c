/* Lets Python's signal handlers run during a long op, so that Ctrl-C ends it. */
#include "python/binding.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/pool.h"

/* Handlers run on no other, so the others need not wait for the GIL. */
static bool is_main_thread(void) {
#ifdef __APPLE__
    return pthread_main_np();
#else
    return syscall(SYS_gettid) == getpid();
#endif
}

static bool has_handler_raised(void) {
    if (!is_main_thread())
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    pid_t process = getpid();
    /* A child has none of the workers, nor what they were in the middle of. */
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && getpid() != process)
        PyErr_SetString(PyExc_RuntimeError, "a signal handler forked in the middle of an op");
    bool has_raised = PyErr_Occurred();
    PyGILState_Release(state);
    return has_raised;
}

void py_heed_signals(void) {
    zt_interruption = has_handler_raised;
}
