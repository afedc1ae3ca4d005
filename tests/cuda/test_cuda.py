"""Tensors on the GPU, and what happens without one."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ztensor as zt
from support import (
    COMPLEX,
    LAYOUTS,
    REALS,
    arrays_in,
    assert_same,
    lookup,
    lookup_backward,
    map_arrays,
)
from support.specs import SPECS
from support.specs.base import Maker


def test_without_a_gpu_asking_for_it_says_why():
    script = """if True:
        import sys, ztensor as zt
        zt.exp(zt.tensor(1.0).to("cpu"))
        assert "ztensor._ztensor_cuda" not in sys.modules
        assert (zt.cuda.is_available(), zt.cuda.device_count()) == (False, 0)
        zt.zeros(0, device="cuda")
    """
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(zt.__file__).parents[1],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    reason = result.stderr.splitlines()[-1]
    assert reason.startswith("RuntimeError: zeros: cuda is not available: ")
    assert ("built without it" in reason) != zt.cuda.is_built()


@pytest.mark.parametrize("name", ["gpu", "cuda:1", 0])
def test_unknown_devices_are_refused(name):
    for attempt in (
        zt.tensor(1).to,
        lambda x: zt.tensor(1, device=x),
        lambda x: zt.ones(1, device=x),
    ):
        with pytest.raises(ValueError, match="device must be 'cpu' or 'cuda'"):
            attempt(name)


def test_the_device_is_there(cuda):
    assert zt.cuda.is_built()
    assert zt.cuda.is_available()
    assert zt.cuda.device_count() >= 1
    assert zt.cuda.synchronize() is None


@pytest.mark.parametrize("dtype", REALS + COMPLEX, ids=str)
def test_there_and_back_in_every_layout(cuda, dtype):
    for shape in [(), (0,), (3, 0, 2), (2, 3, 4)]:
        x = Maker(dtype)(shape)
        for lay_out in LAYOUTS.values():
            t = zt.tensor(lay_out(x), device="cuda")
            assert (t.device, t.shape, t.dtype) == ("cuda", shape, dtype)
            assert_same(t.numpy(), x)
            assert_same(t.to("cpu").numpy(), x)
    assert_same(t[::-1, 1, ::2].to("cpu").to("cuda").numpy(), x[::-1, 1, ::2])


def test_a_tensor_keeps_its_device(cuda):
    t = zt.tensor([[1.5, 2]], "float32", device="cuda")
    assert repr(t) == "Tensor([[1.5, 2. ]], dtype=float32, device='cuda')"
    for same in (zt.tensor(t), t.to("cuda"), pickle.loads(pickle.dumps(t)), t.copy(), t.detach()):
        assert same.device == "cuda"
        assert_same(same.numpy(), t.numpy())
    assert zt.tensor(t, "int8", device="cpu").device == "cpu"
    assert (t[0, 0].item(), float(t[0, 1]), bool(t[0, 0] > 1)) == (1.5, 2, True)


def test_nothing_crosses_unasked(cuda):
    t, x = zt.ones(3, device="cuda"), np.ones(3)
    for mix in (
        lambda: t + x,
        lambda: zt.tensor(x) * t,
        lambda: zt.exp(t, out=x),
        lambda: zt.backward.exp(x, t),
        lambda: zt.stack([t, x]),
        lambda: zt.max(t, empty=t[0]),
        lambda: zt.full(3, x, device="cuda"),
        lambda: zt.zeros(0, device="cuda") + np.zeros(0),
    ):
        with pytest.raises(ValueError, match=r"cpu.*cuda|cuda.*cpu"):
            mix()
    for convert in (np.asarray, np.argwhere, np.spacing):
        with pytest.raises(TypeError, match=r"is on cuda.*\.numpy\(\)"):
            convert(t)


def test_numpy_scalars_and_lists_of_indices_are_on_no_device(cuda):
    x = np.arange(4, dtype="float32")
    t = zt.tensor(x, device="cuda")
    assert_same((np.sqrt(2) * t).numpy(), np.sqrt(2) * x)
    assert_same(zt.clip(t, np.float16(1), 2).numpy(), np.clip(x, 1, 2))
    assert_same(zt.take(t, [3, 0]).numpy(), x[[3, 0]])
    assert_same(t[[3, 0]].numpy(), x[[3, 0]])
    assert_same(t[t > 1].numpy(), x[x > 1])
    assert_same(zt.stack([np.float32(7), t[1]]).numpy(), np.float32([7, 1]))
    assert zt.max(t[:0], empty=np.float32(7)).item() == 7
    assert zt.segment_min(t[:0], [], 1, empty=np.int8(7)).item() == 7
    assert zt.full_like(t, np.float32(7), device="cpu").numpy().tolist() == [7] * 4


WITH_A_SCALAR = {
    "multiply": lambda x: np.sqrt(2) * x,
    "pow": lambda x: np.float64(2) ** x + x ** np.float64(2.5),
    "where": lambda x: zt.where(x > 1, x, np.float64(3)),
    "clip": lambda x: zt.clip(x, np.float64(1), 2),
    "gammainc": lambda x: zt.gammainc(np.float64(2), x),
    "stack": lambda x: zt.stack([np.float64(7), x[1]]),
    "logsumexp": lambda x: zt.logsumexp(x, b=np.float64(2)),
    "einsum": lambda x: zt.einsum("i,->i", x, np.float64(2)),
    "tensordot": lambda x: zt.tensordot(x, np.float64(2), axes=0),
}


@pytest.mark.parametrize("f", WITH_A_SCALAR.values(), ids=WITH_A_SCALAR)
def test_a_numpy_scalar_is_on_no_device_in_derivatives_either(cuda, f):
    def derivatives(device):
        x = zt.tensor([0.5, 1.5, 2.5], device=device)
        slope = zt.grad(lambda x: zt.sum(zt.sin(f(x))))
        found = zt.jvp(f, (x,), (x,))[1], zt.jvp(slope, (x,), (x,))[1], zt.vjp(slope, x)[1](x)[0]
        return [y.numpy() for y in found]

    assert_same(derivatives("cuda"), derivatives("cpu"), ulps=8)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("zeros", [(2, 0)]),
        ("ones", [(2, 3)]),
        ("full", [(2, 3), np.float16(7)]),
        ("full", [(2, 3), [1, 2, 3]]),
        ("eye", [3]),
        ("arange", [np.int64(1), 7, 2]),
        ("zeros_like", [np.ones((2, 3), "int8")]),
        ("ones_like", [np.ones((), "float32")]),
        ("full_like", [np.ones(3), 2.5]),
    ],
)
def test_creation(cuda, name, arguments):
    op, want = getattr(zt, name), getattr(np, name)(*arguments)
    made = op(*arguments, device="cuda")
    assert (type(made), made.device) == (zt.Tensor, "cuda")
    assert_same(made.numpy(), want)
    assert type(op(*arguments, device="cpu")) is np.ndarray
    if name.endswith("_like"):
        for start, asked in [("cpu", "cuda"), ("cuda", "cpu"), ("cuda", "cuda"), ("cuda", None)]:
            made = op(zt.tensor(arguments[0], device=start), *arguments[1:], device=asked)
            assert made.device == (asked or start)
            assert_same(made.numpy(), want)


def test_gradients_return_to_their_operands_device(cuda):
    x = zt.tensor([1.0, 2.0], requires_grad=True)
    w = zt.tensor([3.0, 4.0], requires_grad=True, device="cuda")
    zt.sum((x.to("cuda") * w).to("cpu") * x).backward()
    assert (x.grad.device, w.grad.device) == ("cpu", "cuda")
    assert_same([x.grad.numpy(), w.grad.numpy()], np.array([[6.0, 16.0], [1.0, 4.0]]))
    with zt.no_grad():
        w -= 0.5 * w.grad
    w.grad = [0, 1]
    assert_same([w.detach().numpy(), w.grad.numpy()], np.array([[2.5, 2.0], [0.0, 1.0]]))
    assert (w.device, w.grad.device) == ("cuda", "cuda")

    hessian = zt.hessian(lambda x: zt.sum(x.to("cuda") ** 3))(np.array([1.0, 2.0]))
    assert_same(hessian, np.diag([6.0, 12.0]))
    assert zt.grad(lambda x: x.to("cuda"))(2.0) == 1


@pytest.mark.parametrize("spec", [s for s in SPECS if lookup_backward(zt, s.name)], ids=str)
def test_first_and_second_derivatives_are_those_of_the_cpu(cuda, spec):
    def derivatives(device, operands, parameters):
        def place(item):
            return map_arrays(lambda x: zt.tensor(x, device=device), item)

        def energy(parts):
            parts = parts if isinstance(parts, list | tuple) else [parts]
            return sum((zt.sum(zt.real(zt.sin(part))) for part in parts), 0.0)

        def value(first):
            fixed = {k: place(v) if isinstance(v, np.ndarray) else v for k, v in parameters.items()}
            return energy(lookup(zt, spec.name)(first, *place(operands[1:]), **fixed))

        first = place(operands[0])
        found = [zt.grad(value)(first), zt.grad(lambda x: energy(zt.grad(value)(x)))(first)]
        tensors = [
            t for part in found for t in (part if isinstance(part, list | tuple) else [part])
        ]
        assert {t.device for t in tensors} == {device}
        return [t.numpy() for t in tensors]

    for operands, parameters in spec.calls(Maker(np.dtype("float64"))):
        if {x.dtype.name for x in arrays_in(operands[0])} == {"float64"}:
            pairs = zip(
                *(derivatives(d, operands, parameters) for d in ("cuda", "cpu")), strict=True
            )
            for got, want in pairs:
                np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-9, strict=True)


def test_threads_share_the_device(cuda):
    def work(n):
        return zt.sqrt(zt.full(40_000, float(n * n), device="cuda")).numpy()

    with ThreadPoolExecutor(4) as pool:
        for n, roots in enumerate(pool.map(work, range(32))):
            assert np.all(roots == n)
