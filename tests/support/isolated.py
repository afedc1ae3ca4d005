"""Runs test code in a process of its own, under a memory cap or with allocations watched."""

import concurrent.futures
import contextlib
import ctypes
import faulthandler
import gc
import multiprocessing
import platform
import resource
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import ztensor as zt


@contextlib.contextmanager
def separate_process(set_up, **environment):
    """Gives `run(function, *args)`. If the process dies or spins, that call fails."""
    executors = []

    def run(function, *args):
        if not executors:
            spawning = multiprocessing.get_context("spawn")
            executors.append(concurrent.futures.ProcessPoolExecutor(1, spawning, set_up))
        try:
            with pytest.MonkeyPatch.context() as patch:
                for name, value in environment.items():
                    patch.setenv(name, value)
                return executors[0].submit(_within_two_minutes, function, *args).result()
        except concurrent.futures.BrokenExecutor:
            executors.pop().shutdown()
            raise

    yield run
    for executor in executors:
        executor.shutdown()


def _within_two_minutes(function, *args):
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    signal.setitimer(signal.ITIMER_PROF, 120)
    return function(*args)


def output_of(script):
    """What a new interpreter prints. It starts beside this ztensor, whichever build that is."""
    folder = Path(zt.__file__).parents[1]
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=folder)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


def _cap():
    from support import specs  # noqa: F401, so that the cap comes after its libraries

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29, resource.RLIM_INFINITY))


def capped_process():
    """It has 512 MiB to spend."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's cap on the address space")
    return separate_process(_cap, OPENBLAS_NUM_THREADS="1", ZTENSOR_NUM_THREADS="2")


def watched_process(folder):
    """Every allocation in it, Python's too, goes through tests/c/allocator.c."""
    if platform.libc_ver()[0] != "glibc" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        pytest.skip("needs a Python that can allocate with glibc's malloc")
    source, library = Path(__file__).parents[1] / "c" / "allocator.c", folder / "allocator.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    return separate_process(
        gc.disable,
        LD_PRELOAD=str(library),
        PYTHONMALLOC="malloc",
        OPENBLAS_NUM_THREADS="1",
        ZTENSOR_NUM_THREADS="2",
    )


def counter(name):
    """A variable of that allocator."""
    return ctypes.c_long.in_dll(ctypes.CDLL(None), name)


def give_back_recycled_memory():
    """Which the library does when it is refused, here more than there are addresses."""
    with contextlib.suppress(MemoryError):
        zt.ones(2**59)
