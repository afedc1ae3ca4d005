"""The GPU at its limits: when memory runs out, and past 2^32 elements."""

import numpy as np
import pytest

import ztensor as zt
from support import assert_same

pytestmark = pytest.mark.usefixtures("cuda")

LONG = (1 << 32) + 5


def test_a_result_larger_than_the_memory_is_refused():
    x = zt.broadcast_to(zt.full((), 4, dtype="float32", device="cuda"), (1 << 20, 1 << 20))
    with pytest.raises(MemoryError, match="exp: cannot allocate 4398046511104 bytes on cuda"):
        zt.exp(x)
    assert_same(zt.sqrt(x[0, :3]).numpy(), np.full(3, 2, "float32"))


def fill_the_memory():
    blocks = []
    with pytest.raises(MemoryError, match="on cuda"):  # noqa: PT012
        while True:
            blocks.append(zt.ones(1 << 30, dtype="uint8", device="cuda"))
    return blocks


def test_a_full_memory_is_survived(gpu):
    blocks = fill_the_memory()
    blocks.pop()
    assert zt.sum(blocks[-1] + 1).item() == 1 << 31


def test_other_libraries_can_have_the_memory_that_we_freed(gpu):
    torch = pytest.importorskip("torch")
    torch.ones(1, device="cuda")
    half = len(fill_the_memory()) // 2 << 30
    zt.cuda.synchronize()
    assert torch.ones(half, dtype=torch.uint8, device="cuda")[-1] == 1
    torch.cuda.empty_cache()


def test_a_long_elementwise_op(gpu):
    rows, columns = np.arange(65539).astype("uint8"), np.arange(65552).astype("uint8")
    table = zt.tensor(rows[:, None], device="cuda") + zt.tensor(columns, device="cuda")
    for result in (~table, (~table[::-1, ::-1])[::-1, ::-1]):
        for row in (0, 16384, 32768, 32769, 49153, 65538):
            assert_same(result[row].numpy(), ~(rows[row] + columns))
        assert_same(result[:, -1].numpy(), ~(rows + columns[-1]))


def test_long_reductions_pieces_and_indices(gpu):
    tail = zt.tensor([3, 9, 2], "uint8", device="cuda")
    x = zt.concat([zt.ones(LONG, dtype="uint8", device="cuda"), tail])
    assert (zt.sum(x).item(), zt.argmax(x).item()) == (LONG + 14, LONG + 1)
    assert zt.take(x, [LONG + 2, 0, LONG]).numpy().tolist() == [2, 1, 3]
    assert zt.nonzero(x > 2)[0].numpy().tolist() == [LONG, LONG + 1]
