"""One library in a process of its own, since thread pools disturb each other."""

import contextlib
import functools
import multiprocessing
import os
import signal
import time
import timeit
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from .cases import Case
from .libraries import LIBRARIES, Library

SECONDS_A_ROUND = 0.03
SAMPLE_SIZE = 500

# What holds each library, and the libraries under it, to AVX2.
AVX2_ALONE = {
    "ZTENSOR_ISA": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def confine(processors: set[int], to_avx2: bool) -> None:
    """Sets what the workers will inherit. The OpenBLAS overrides can halve NumPy's speed."""
    os.sched_setaffinity(0, processors)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for library in ("OMP", "OPENBLAS", "MKL", "ZTENSOR"):
        os.environ[f"{library}_NUM_THREADS"] = str(len(processors))
    if to_avx2:
        os.environ.update(AVX2_ALONE)


def best_time(function: Callable[[], Any]) -> float:
    """Seconds a call: the best of some batches that each take at least a millisecond."""
    timer, number = timeit.Timer(function), 1
    deadline = time.perf_counter() + SECONDS_A_ROUND
    while (elapsed := timer.timeit(number)) < 1e-3:
        number *= 4
    while time.perf_counter() < deadline:
        elapsed = min(elapsed, timer.timeit(number))
    return elapsed / number


class Session:
    """What a worker does on request."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.call: Callable[[], Any] | None = None

    def version(self) -> str:
        return self.library.version

    def sample(self, result: Any) -> np.ndarray:
        while isinstance(result, tuple | list):
            result = result[-1]
        values = self.library.to_numpy(result).ravel()
        values = values[:: values.size // SAMPLE_SIZE + 1]
        return values.astype("complex128" if values.dtype.kind == "c" else "float64")

    def prepare(self, case: Case, into_out: bool) -> np.ndarray | None:
        """Converts the inputs and compiles. Gives a sample of the result, if there is one."""
        library, self.call = self.library, None
        if case.is_gradient:
            function = library.gradient(case.op, case.parameters, case.wrt)
        else:
            function = library.op(case.op, case.parameters)
        if function is None:
            return None
        function = library.finished(function)
        arrays = library.arrays(case.op, case.arrays())
        try:
            result = function(*arrays)
        except NotImplementedError:
            return None
        self.call = functools.partial(function, *arrays)
        if into_out:
            # A library that has no out= here is timed without it.
            with contextlib.suppress(TypeError):
                function(*arrays, out=result)
                self.call = functools.partial(function, *arrays, out=result)
        return self.sample(result)

    def time(self) -> float:
        assert self.call
        return best_time(self.call)

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(self, *args)


def _serve(name: str, connection: Connection) -> None:
    session = Session(LIBRARIES[name]())
    while True:
        method, args = connection.recv()
        connection.send(getattr(session, method)(*args))


class Worker(contextlib.AbstractContextManager["Worker"]):
    """The process is stopped between requests, so that its threads cannot spin beside another's."""

    def __init__(self, name: str) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(name, theirs))
        self.process.start()
        theirs.close()

    def ask(self, method: str, *args: Any) -> Any:
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        self.connection.send((method, args))
        answer = self.connection.recv()
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()
