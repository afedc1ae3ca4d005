"""Leaks, and allocations that fail."""

import contextvars
import functools
import gc
import itertools
import sys
from unittest import mock

import numpy as np
import pytest

import ztensor as zt
from support import COMPLEX, REALS, arrays_in
from support.isolated import counter, give_back_recycled_memory
from support.jobs import JOBS, PYTHON_JOBS, Job, as_bytes
from ztensor._compiler import replays
from ztensor._core.record import RECORDS

ROUNDS = 8
COMPOSITES = {record.key for record in RECORDS if record.is_composite}


def holdings(objects):
    """The blocks in use, and the references to each of `objects`."""
    replays._history_of.cache_clear()  # which is bounded, but fills only after many rounds
    gc.collect()
    give_back_recycled_memory()
    sys._clear_type_cache()
    return np.array([counter("live_blocks").value, *map(sys.getrefcount, objects)])


def leaks_of(action, jobs, rounds):
    """What `action` goes on gaining or losing every time. Caches fill, but then stay full."""
    arguments = [(*job.operands, *job.parameters.values()) for job in jobs]
    objects = [*arrays_in(arguments), *{job.function for job in jobs}, *REALS, *COMPLEX]
    objects += [None, True, False, zt.Tensor, ValueError, TypeError, np.linalg.LinAlgError]
    gc.freeze()
    for _ in range(4):
        before = holdings(objects)
        for _ in range(rounds):
            action()
        gains = holdings(objects) - before
        named = zip(["blocks", *objects], gains.tolist(), strict=True)
        leaks = [(repr(thing), gain) for thing, gain in named if abs(gain) >= rounds]
        if not leaks:
            break
    return leaks


def leaks_in_calls(name):
    jobs = list(JOBS[name]())
    return leaks_of(lambda: [job.run() for job in jobs], jobs, ROUNDS)


@pytest.mark.parametrize("name", JOBS)
def test_nothing_leaks_on_success_or_refusal(watched, name):
    assert watched(leaks_in_calls, name) == []


def planted_leaks():
    kept, job = [], next(JOBS["exp"]())
    return leaks_of(lambda: kept.append([job.operands[0]]), [job], ROUNDS)


def test_a_leak_would_be_seen(watched):
    (blocks, _), (_, references) = watched(planted_leaks)
    assert (blocks, references) == ("'blocks'", ROUNDS)


def outcomes_as_allocations_fail(job, first=1, step=1):
    """Runs the job with its first allocation refused, then its second, and at last with none."""
    is_armed, countdown = counter("is_armed"), counter("countdown")
    for nth in itertools.count(first, step):
        give_back_recycled_memory()
        countdown.value = nth
        # CPython leaks if it cannot set a context variable whose hash collides with another's.
        run_alone = functools.partial(contextvars.Context().run, job.run)
        try:
            is_armed.value = 1
            outcome = run_alone()
        except Exception as error:
            is_armed.value = 0
            outcome = MemoryError if isinstance(error, MemoryError) else type(error)
        is_armed.value = 0
        yield outcome
        if countdown.value > 0:
            return


def faults_as_allocations_fail(name):
    # In Python code, CPython 3.11 itself can leak, lose the exception or crash.
    is_in_python = name in PYTHON_JOBS or name in COMPOSITES
    counter("spares_python").value = is_in_python
    jobs, faults, refusals = list(JOBS[name]()), [], 0
    # A composite allocates in many ops, which are tried in full by themselves. So are one composite
    # and the first job of each; their further jobs are tried at a sample of the allocations.
    step = 97 if name in COMPOSITES - {"vecdot"} else 1
    samples = [(job, 1 + i % step, step if i else 1) for i, job in enumerate(jobs)]
    for job, *sample in samples:
        want = as_bytes(job.run())
        outcomes = [as_bytes(outcome) for outcome in outcomes_as_allocations_fail(job, *sample)]
        refusals += outcomes.count(MemoryError)
        # It also loses one that is on its way out of a function, if it cannot allocate the frame.
        allowed = [want, MemoryError] + [SystemError] * (is_in_python and isinstance(want, type))
        if outcomes[-1] != want or any(got not in allowed for got in outcomes):
            faults.append(
                (job, [got if isinstance(got, type) else got == want for got in outcomes])
            )
    assert refusals > 0

    def fail_everywhere():
        for sample in samples:
            list(outcomes_as_allocations_fail(*sample))

    return list(map(repr, faults)) + leaks_of(fail_everywhere, jobs, 2)


@pytest.mark.parametrize("name", JOBS)
def test_any_failed_allocation_is_a_memory_error_that_leaves_no_trace(watched, name):
    assert watched(faults_as_allocations_fail, name) == []


def invert_without_room_for_the_workspace():
    """The cap holds four such matrices: not the operand, two results and LAPACK's two."""
    give_back_recycled_memory()
    with pytest.raises(MemoryError):
        zt.linalg.inv(np.eye(3800))


def test_a_refused_workspace_is_a_memory_error_with_any_numpy(capped):
    capped(invert_without_room_for_the_workspace)


def outs_as_allocations_fail():
    room = np.arange(2000.0)
    call = Job(zt.add, (room[:-1], [2] * 1999), {"out": room[1:]})
    seen = set()
    for outcome in outcomes_as_allocations_fail(call):
        seen.add((outcome is MemoryError, np.array_equal(room, np.arange(2000.0))))
        room[:] = np.arange(2000.0)
    return seen


def test_a_failed_allocation_leaves_out_as_it_was(watched):
    assert watched(outs_as_allocations_fail) == {(True, True), (False, False)}


def faults_of_replays(name):
    """A call is traced at once, so that the allocations which fail are a replay's or a trace's."""
    with mock.patch.object(replays, "CALLS_BEFORE_TRACING", 1):
        return leaks_in_calls(name) + faults_as_allocations_fail(name)


def test_replays_neither_leak_nor_mind_a_failed_allocation(watched):
    assert watched(faults_of_replays, "nn.group_norm") == []
