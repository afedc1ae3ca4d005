"""Nothing that ztensor keeps can be changed from outside, and what NumPy copies is a copy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import ztensor as zt
from ztensor.testing import assert_close

ANY = zt.Spec((None,), float)


def read_only_slice(memory):
    view = memory[:]
    view.flags.writeable = False
    return view


VIEWS = {
    "broadcast": lambda memory: np.broadcast_to(memory[:1], memory.shape),
    "diagonal": lambda memory: memory[:, None].diagonal(),
    "flag": read_only_slice,
    "buffer": lambda memory: np.frombuffer(memoryview(memory).toreadonly()),
    "window": lambda memory: np.lib.stride_tricks.sliding_window_view(memory, 1)[:, 0],
    "series": lambda memory: pd.Series(memory, copy=False),
    "column": lambda memory: pd.DataFrame(memory[:, None], copy=False)[0].to_numpy(),
}


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("name", VIEWS)
def test_a_read_only_view_of_writable_memory_is_copied(name, size):
    memory, x = np.full(size, 2.0), np.ones(size)
    view = VIEWS[name](memory)
    pulls = [zt.vjp(lambda x: x * view, x)[1], zt.vjp(lambda x: x * x / 2, view)[1]]
    program = zt.program(lambda x: x * view, ANY)
    memory[:] = 7
    assert_close(program(x), 2 * x)
    assert [set(pull(1.0)[0]) for pull in pulls] == [{2}, {2}]


def test_read_only_memory_and_what_a_broadcast_repeats_are_not_copied(tmp_path):
    owned = np.ones(10**6)
    owned.flags.writeable = False
    np.save(tmp_path / "data.npy", owned)
    mapped = np.load(tmp_path / "data.npy", mmap_mode="r")
    for data in (owned[:], np.frombuffer(owned.tobytes()), mapped, np.broadcast_to(1.0, 10**6)):
        tracemalloc.start()
        kept = zt.vjp(lambda w, data=data: zt.sum(w * data), 1.0)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert kept[1](1.0) == (10**6,)
        assert size < 10**6


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.flatten(),
        lambda x: x.copy()[1:],
        lambda x: np.copy(x[1:]),
        lambda x: (+x)[::-1],
        lambda x: np.conj(x).reshape(-1, 1),
        lambda x: zt.vjp(lambda x: x[1:], x)[0],
        lambda x: zt.vjp(lambda x: x.flatten(), x)[0],
    ],
)
def test_a_programs_copy_is_a_copy(f):
    x = np.ones(3)
    assert not np.shares_memory(zt.program(f, ANY)(x), x)


def test_ufunc_at_does_not_write_into_a_tensors_memory():
    t, counts = zt.tensor([1.0, 1.0]), np.zeros(2)
    earlier, whole = t.numpy(), zt.tensor([4, 6])
    np.add.at(counts, [0, 0], t)
    np.add.at(t, [0], 1)
    assert (earlier.tolist(), t.tolist(), counts.tolist()) == ([1, 1], [2, 1], [2, 0])
    with pytest.raises(TypeError, match=r"gcd\.at cannot write into a Tensor"):
        np.gcd.at(whole, [0], 2)


@pytest.mark.parametrize(
    "make",
    [
        lambda array: zt.reshape(array, zt.tensor([3])),
        lambda array: zt.broadcast_to(array, zt.tensor([2, 3])),
        lambda array: zt.flip(array, zt.tensor(0)),
        lambda array: zt.vjp(lambda x: array, zt.tensor(1.0))[0],
        lambda array: zt.program(lambda x, y: x[:], ANY, ANY)(array, zt.tensor([1.0])),
        lambda array: zt.program(lambda x, y: x[:], ANY, ANY)(memoryview(array), zt.tensor([1.0])),
    ],
)
def test_a_tensor_is_never_a_view_of_the_callers_array(make):
    array = np.ones(3)
    assert not np.shares_memory(make(array).numpy(), array)
