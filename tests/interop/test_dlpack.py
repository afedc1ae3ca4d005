"""DLPack: with ourselves and NumPy anywhere, and with PyTorch, CuPy and JAX on a GPU."""

import gc
import weakref

import numpy as np
import pytest

import ztensor as zt
from support import COMPLEX, LAYOUTS, REALS, assert_same
from support.capsules import field_of


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, x):
        self.x, self.__dlpack_device__ = x, x.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.x.__dlpack__(stream=stream)


@pytest.mark.parametrize("dtype", REALS + COMPLEX, ids=str)
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2, 3, 4)], ids=str)
def test_round_trip(device, dtype, shape, rng):
    want = rng.uniform(0, 9, shape).astype(dtype)
    t = zt.tensor(want, device=device).T
    for back in (zt.from_dlpack(t), zt.from_dlpack(Legacy(t)), zt.from_dlpack(t, copy=True)):
        assert back.device == device
        assert_same(back.numpy(), want.T)


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"swapped"}))
def test_numpy_arrays_are_shared_unless_a_copy_is_asked_for(layout):
    x = LAYOUTS[layout](np.arange(6.0).reshape(2, 3))
    t = zt.from_dlpack(x)
    assert_same(t.numpy(), x)
    assert np.shares_memory(t.numpy(), x)
    assert not np.shares_memory(zt.from_dlpack(x, copy=True).numpy(), x)
    assert_same(np.from_dlpack(t), x)


READ_ONLY, IS_COPIED = 1, 2


def flags_of(t, copy):
    capsule = t.__dlpack__(max_version=(1, 0), copy=copy)
    return field_of(capsule, "flags").value


def test_a_shared_tensor_is_read_only_and_a_copy_is_not():
    t = zt.tensor([1.0, 2.0])
    shared, copy = np.from_dlpack(t), np.from_dlpack(t, copy=True)
    assert np.shares_memory(shared, t.numpy())
    assert not shared.flags.writeable
    assert not np.shares_memory(copy, t.numpy())
    # NumPy 2.1.0 makes everything read-only, so the capsules' own flags are what tells.
    assert (flags_of(t, copy=None), flags_of(t, copy=True)) == (READ_ONLY, IS_COPIED)
    if np.from_dlpack(np.ones(1)).flags.writeable:
        copy[0] = 5
    assert t[0] == 1


def test_negative_strides_are_copied_unless_that_is_forbidden():
    t = zt.tensor([1, 2, 3])[::-1]
    assert np.from_dlpack(t).strides == (8,)
    assert np.from_dlpack(t, copy=False).strides == (-8,)


def test_a_legacy_consumer_gets_dense_memory(device):
    """JAX is one, and takes no other."""
    t = zt.tensor(np.arange(12.0).reshape(3, 4), device=device)
    for view in (t[:, ::2], t.T, zt.broadcast_to(t[0], (2, 4))):
        taken = zt.from_dlpack(Legacy(view))
        assert_same(taken.numpy(), view.numpy())
        assert device == "cuda" or taken.numpy().flags.forc


@pytest.mark.parametrize("copy", [None, False, True])
def test_the_producer_is_told_of_copy_and_device(copy):
    class Producer(Legacy):
        def __dlpack__(self, **options):
            seen.update(options)
            return self.x.__dlpack__(**options)

    seen, x = {}, np.arange(3.0)
    t = zt.from_dlpack(Producer(x), device="cpu", copy=copy)
    assert (seen["copy"], seen["dl_device"]) == (copy, (1, 0))
    assert np.shares_memory(t.numpy(), x) != bool(copy)
    assert not np.shares_memory(zt.from_dlpack(Legacy(x), copy=True).numpy(), x)
    assert np.shares_memory(zt.from_dlpack(zt.from_dlpack(x)[::-1], copy=False).numpy(), x)


def test_memory_lives_as_long_as_its_last_user():
    x = np.arange(3.0)
    owner = weakref.ref(x)
    capsule, back = zt.from_dlpack(x).__dlpack__(), np.from_dlpack(zt.from_dlpack(x)[1:])
    del x, capsule
    gc.collect()
    assert owner() is not None
    del back
    assert owner() is None


def test_refusals(device):
    t = zt.tensor([1.0], device=device)
    for error in (TypeError, AttributeError):
        with pytest.raises(error, match="list has none"):
            zt.from_dlpack([1.0])
    with pytest.raises(BufferError, match=r"device \(4, 0\)"):
        t.__dlpack__(dl_device=(4, 0))
    with pytest.raises(ValueError, match="stream must be"):
        t.__dlpack__(stream=0)
    with pytest.raises(TypeError, match="detach"):
        zt.tensor(t, requires_grad=True).__dlpack__()
    used = Legacy(t)
    used.__dlpack__ = lambda capsule=t.__dlpack__(), **_: capsule  # noqa: B008
    zt.from_dlpack(used)
    with pytest.raises(BufferError, match="not an unused"):
        zt.from_dlpack(used)


def test_crossing_devices_takes_asking_and_a_copy(cuda):
    t = zt.from_dlpack(np.arange(3.0), device="cuda")
    assert t.__dlpack_device__() == (2, 0)
    assert_same(np.from_dlpack(t, device="cpu"), np.arange(3.0))
    with pytest.raises(BufferError, match="copy is False"):
        np.from_dlpack(t, device="cpu", copy=False)
    with pytest.raises(BufferError, match="copy is False"):
        zt.from_dlpack(t, device="cpu", copy=False)
    for stream in (None, -1, 1, 2):
        assert "dltensor" in repr(t.__dlpack__(stream=stream))


# With other libraries


@pytest.fixture
def torch(gpu):
    return pytest.importorskip("torch")


def test_pytorch_shares_memory_both_ways(torch):
    for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.bool):
        x = torch.arange(12, device="cuda").reshape(3, 4).to(dtype).T[1:]
        t = zt.from_dlpack(x)
        back = torch.from_dlpack(t)
        assert (back.data_ptr(), back.stride(), back.dtype) == (x.data_ptr(), x.stride(), dtype)
        assert torch.equal(torch.from_dlpack(t + t), x + x)


def test_we_wait_for_the_producers_stream(torch):
    x = torch.zeros(1000, device="cuda")
    (zt.from_dlpack(x.fill_(0)) + 1).numpy()  # loading a kernel would wait for every stream
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        t = zt.from_dlpack(x.fill_(2))
    assert np.all((t + 1).numpy() == 3)


def test_the_consumers_stream_waits_for_us(torch):
    x, side = zt.zeros(1000, device="cuda"), torch.cuda.Stream()
    for value, cycles in ((1, 1), (2, 200_000_000)):  # the first round loads the kernels
        torch.cuda._sleep(cycles)
        y = x + value
        with torch.cuda.stream(side):
            assert torch.from_dlpack(y).sum().item() == 1000 * value


def test_memory_is_not_given_back_while_we_read_it(torch):
    side = torch.cuda.Stream()
    for cycles in (1, 200_000_000):
        with torch.cuda.stream(side):
            t = zt.from_dlpack(torch.full((1000,), 1.0, device="cuda"))
        torch.cuda._sleep(cycles)
        y = t + 1
        del t
        with torch.cuda.stream(side):
            torch.full((1000,), 7.0, device="cuda")
        assert np.all(y.numpy() == 2)


ADDRESS_IN = {"cupy": lambda x: x.data.ptr, "jax.numpy": lambda x: x.unsafe_buffer_pointer()}


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("name", ADDRESS_IN)
def test_cupy_and_jax_share_memory_both_ways(gpu, name, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    xp, address = pytest.importorskip(name), ADDRESS_IN[name]
    x = xp.asarray(np.arange(6, dtype="float32").reshape(2, 3))
    t = zt.from_dlpack(x)
    assert t.device == "cuda"
    assert address(xp.from_dlpack(t)) == address(x)
    assert xp.from_dlpack(t * t).tolist() == [[0, 1, 4], [9, 16, 25]]
