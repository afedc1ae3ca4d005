"""A layer that is called again and again is replayed, and nobody can tell but by the time."""

import concurrent.futures
import itertools
import warnings
import weakref
from unittest import mock

import numpy as np
import pytest

import ztensor as zt
from support import LAYOUTS, arrays_in, map_arrays
from support.jobs import both_ways
from support.specs import SPECS
from support.specs.base import Maker
from ztensor._compiler import replays

LAYERS = [spec for spec in SPECS if spec.name.startswith("nn.")]


@pytest.fixture(autouse=True)
def replayed(monkeypatch):
    """A first call is traced. This list gets what each replay gives."""
    results, run = [], replays._Replay.__call__

    def noting(self, arrays):
        results.append(run(self, arrays))
        return results[-1]

    monkeypatch.setattr(replays, "CALLS_BEFORE_TRACING", 1)
    monkeypatch.setattr(replays._Replay, "__call__", noting)
    replays._history_of.cache_clear()
    yield results
    replays._history_of.cache_clear()


def outcome(function, *args, **kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except (ValueError, TypeError, IndexError) as error:
            return type(error), str(error)
    parts = result if isinstance(result, tuple) else [result]
    return [str(w.message) for w in caught], [
        y if y is None else (type(y), y.dtype, y.shape, y.flags.num, y.tobytes()) for y in parts
    ]


def assert_as_without_replay(op, *args, **kwargs):
    with mock.patch.object(replays, "transforming", mock.Mock(depth=1)):
        expected = outcome(op, *args, **kwargs)
    assert outcome(op, *args, **kwargs) == expected


def spoiled(x):
    """With an element that is infinite, or an index that is out of range."""
    x = x.copy("K")
    x.flat[:1] = 99 if x.dtype.kind in "iub" else np.inf
    return x


@pytest.mark.parametrize("spec", LAYERS, ids=lambda spec: spec.name)
def test_a_replay_gives_the_same_bits_and_errors_for_other_data(spec, replayed):
    ways = [
        ("float32", np.asarray),
        ("float64", LAYOUTS["strided"]),
        ("float16", np.asarray),
        ("float32", lambda x: np.array(x, order="F")),
    ]
    for turn, (dtype, lay_out) in enumerate(way for way in ways if way[0] in spec.dtypes):
        for call in [*spec.calls(Maker(np.dtype(dtype)))][turn % 2 :: 2]:
            for job in both_ways(spec, *map_arrays(lay_out, call)):
                op, operands, parameters = job.function, job.operands, job.parameters
                job.run()
                assert_as_without_replay(op, *operands, **parameters)
                arrays = [*arrays_in(job.run()), *arrays_in(operands)]
                for y in arrays_in(replayed[-1:]):
                    assert sum(np.may_share_memory(y, x) for x in arrays) <= 1
                for i, x in enumerate(operands):
                    if type(x) is np.ndarray:
                        others = (*operands[:i], spoiled(x), *operands[i + 1 :])
                        assert_as_without_replay(op, *others, **parameters)
    assert any(y is not None for y in replayed) or spec.name == "nn.one_hot"


def test_equal_parameters_of_other_types_are_told_apart():
    x = np.arange(8.0).reshape(1, 2, 4)
    for size in [1, 1.0, True, "1", (1,), (1.0,), [1], np.int8(1), np.float32(1)] * 2:
        assert_as_without_replay(zt.nn.max_pool1d, x, size)
    for empty in [0.0, -0.0, np.nan] * 2:
        assert_as_without_replay(zt.nn.mse_loss, x[:0], x[:0], empty=empty)


def test_a_parameter_that_is_changed_in_place_is_read_again():
    x = np.arange(8.0).reshape(1, 2, 4)
    for size, n in itertools.product([[1], np.array([1])], [1, 1, 2, 2, 4]):
        size[0] = n
        assert zt.nn.max_pool1d(x, size).shape == (1, 2, 4 // n)


def test_a_result_may_be_overwritten():
    x = np.ones((0, 3))
    for _ in range(3):
        _, dweight, _ = zt.backward.layer_norm(x, x, 3, np.ones(3))
        assert not dweight.any()
        dweight += 1


def test_no_operand_is_kept_and_ragged_sizes_fill_nothing(replayed):
    x = np.ones((2, 3))
    reference = weakref.ref(x)
    zt.nn.layer_norm(x, 3), zt.nn.layer_norm(x, 3)
    del x
    assert replayed
    assert reference() is None
    for n in range(replays.MOST_KINDS_OF_CALL + 1):
        outcome(zt.nn.layer_norm, np.ones((n, 3)), 0.5)
    assert replays._history_of.cache_info().currsize == replays.MOST_KINDS_OF_CALL


def test_threads_share_a_replay():
    batches = np.random.default_rng(0).standard_normal((64, 5, 3))

    def gradient(x, op=zt.backward.cross_entropy):
        return op(1.0, x, np.arange(5) % 3, wrt=0)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        found = [*pool.map(gradient, batches)]
    plain = zt.backward.cross_entropy.__wrapped__
    np.testing.assert_array_equal(found, [gradient(x, plain) for x in batches])
