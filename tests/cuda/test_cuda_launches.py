"""How many kernels an op launches, which the emulator counts."""

import numpy as np
import pytest

import ztensor as zt
from support import HALVES, arrays_in, lookup, map_arrays
from support.on_device import launches_of, to_device
from support.specs import SPECS
from support.specs.base import Maker


@pytest.fixture
def launches(emulator):
    def count(op, *operands, **parameters):
        operands, parameters = map_arrays(to_device, (operands, parameters))
        return launches_of(emulator, lambda: op(*operands, **parameters)).kernels

    return count


def test_an_empty_result_launches_nothing_but_the_check_of_its_indices(launches):
    seen = set()
    for spec in SPECS:
        op = lookup(zt, spec.name)
        for operands, parameters in spec.calls(Maker(np.dtype(spec.dtypes[-1]))):
            if all(x.size == 0 for x in arrays_in(op(*operands, **parameters))):
                checks = sum(np.size(parameters.get(name, [])) > 0 for name in ("ids", "indices"))
                if spec.name == "nn.embedding" and operands[0].size:
                    checks = 5  # take's, and four to refuse a negative index
                if spec.name.endswith("quantile"):
                    checks = 5  # to refuse a q that is out of range
                assert launches(op, *operands, **parameters) <= checks, spec.name
                seen.add(spec.name)
    assert len(seen) > 100


def test_an_empty_operand_is_filled_in_by_one_launch(launches):
    assert launches(zt.sum, np.ones((3, 0)), axis=1) == 1
    assert launches(zt.matmul, np.ones((3, 0)), np.ones((0, 2))) == 1
    assert launches(zt.linalg.det, np.ones((3, 0, 0))) == 1


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("count", [3, 1000])
def test_any_number_of_pieces_takes_one_launch(launches, count, axis):
    pieces = [np.ones((40, 2))] * count
    assert launches(zt.stack, pieces, axis=axis) == 1
    assert launches(zt.concat, pieces, axis=axis) == 1
    assert launches(zt.unstack, np.stack(pieces, axis), axis=axis) == 1


@pytest.mark.parametrize("side", [4, 32])
@pytest.mark.parametrize("n", [21, -3])
def test_a_small_power_and_its_gradient_take_one_launch(launches, side, n):
    x = np.tile(np.eye(side), (3, 1, 1))
    assert launches(zt.matrix_power, x, n=n) == 1
    assert launches(zt.backward.matrix_power, x, x, n=n) == 1


@pytest.mark.parametrize("channels", [1, 40])
def test_a_depthwise_convolution_takes_two_launches(launches, channels):
    x, weight = np.ones((3, channels, 6, 6)), np.ones((channels, 1, 3, 3))
    assert launches(zt.nn.conv2d, x, weight, groups=channels) == 2


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_a_16_bit_product_converts_nothing(launches, dtype):
    small, large = np.ones((5, 4, 4), dtype), np.ones((40, 40), dtype)
    assert launches(zt.matmul, small, small) == 1
    # cuBLAS's own kernels are not counted.
    assert launches(zt.matmul, large, large.T) == 0
    assert launches(zt.backward.matmul, large, large, large) == 0
