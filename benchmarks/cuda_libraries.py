"""The libraries of benchmarks/cuda.py. Each takes ztensor's memory, and works in its stream."""

import functools
from importlib.util import find_spec
from typing import Any

import ztensor as zt

from .libraries import Function, Library, PyTorch, Ztensor


def spread(join: Function) -> Function:
    """`join`, with each of its pieces as an operand."""
    return lambda *pieces, axis: join(pieces, axis=axis)


OPERATORS: dict[str, Function] = {"twice": lambda x: x * 2}


class ZtensorOnCuda(Ztensor):
    def __init__(self) -> None:
        super().__init__()
        self.version = f"ztensor {zt.__version__}"
        self.ops |= OPERATORS | {
            "copy": lambda x: zt.astype(x, x.dtype, copy=True),  # x.copy() shares the memory
            "stack": spread(zt.stack),
            "concat": spread(zt.concat),
            "greatest": lambda x, k: zt.top_k(x, k).values,
            "rfft": zt.fft.rfft,
        }


class PyTorchOnCuda(PyTorch):
    def __init__(self) -> None:
        super().__init__()
        torch = self.torch
        torch.backends.cudnn.allow_tf32 = False  # which has fewer digits than float32
        self.modules = (torch.linalg, *self.modules)
        self.ops |= OPERATORS | {
            "copy": torch.clone,
            "astype": lambda x, dtype: x.to(getattr(torch, dtype)),
            "var": lambda x, axis: torch.var(x, axis, correction=0),
            "cumulative_sum": lambda x, axis: torch.cumsum(x, axis),
            "cumulative_max": lambda x, axis: torch.cummax(x, axis).values,
            "cumulative_logsumexp": lambda x, axis: torch.logcumsumexp(x, axis),
            "argsort": lambda x, axis: torch.argsort(x, dim=axis, stable=True),
            "greatest": lambda x, k: torch.topk(x, k).values,
            "rfft": lambda x, axis: torch.fft.rfft(x, dim=axis),
            "stack": spread(torch.stack),
            "concat": spread(torch.cat),
            "take": lambda x, ids, axis: torch.index_select(x, axis, ids),
            "segment_sum": self.segment_sum,
            "nonzero": functools.partial(torch.nonzero, as_tuple=True),
        }

    @staticmethod
    def segment_sum(x: Any, ids: Any, num_segments: int) -> Any:
        return x.new_zeros((num_segments, x.shape[1])).index_add_(0, ids, x)

    def array(self, x: Any) -> Any:
        return self.torch.from_dlpack(x)

    def agrees(self, got: Any, want: Any) -> bool:
        """Whether ztensor's result is near PyTorch's, but for a few ill-conditioned elements."""
        wide = self.torch.complex128 if want.is_complex() else self.torch.float64
        got, want = self.array(got).to(wide), want.to(wide)
        close = self.torch.isclose(got, want, rtol=1e-2, atol=1e-2, equal_nan=True)
        return bool(close.double().mean() >= 0.99)


class CuPy(Library):
    def __init__(self) -> None:
        import cupy
        from cupyx.scipy import special

        self.cupy, self.modules = cupy, (cupy, special, cupy.linalg)
        inverses = [f"{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h")] + ["tan2"]
        self.ops = OPERATORS | {f"a{name}": getattr(cupy, f"arc{name}") for name in inverses}
        self.ops |= {
            "sigmoid": special.expit,
            "log_sigmoid": getattr(special, "log_expit", None),
            "lgamma": special.gammaln,
            "pow": cupy.power,
            "astype": lambda x, dtype: x.astype(dtype),
            "cumulative_sum": cupy.cumsum,
            "rfft": cupy.fft.rfft,
            "stack": spread(cupy.stack),
            "concat": spread(cupy.concatenate),
        }
        self.version = f"CuPy {cupy.__version__}"

    def find(self, name: str) -> Function | None:
        has_other_signature = name in ("ldexp", "polygamma", "softplus", "unstack")
        return None if has_other_signature else super().find(name)

    def array(self, x: Any) -> Any:
        return self.cupy.from_dlpack(x)


def installed(with_cupy: bool) -> dict[str, Library]:
    libraries: dict[str, Library] = {"ztensor": ZtensorOnCuda()}
    if find_spec("torch") and (peer := PyTorchOnCuda()).torch.cuda.is_available():
        libraries["PyTorch"] = peer
    if with_cupy and find_spec("cupy"):
        libraries["CuPy"] = CuPy()
    return libraries
