"""Each library's best way to each op, under ztensor's names and parameters."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from . import layers

Function = Callable[..., Any]


class Library:
    """`op` and `gradient` give None where the library has no such function."""

    ops: dict[str, Function]
    modules: tuple[Any, ...]
    version: str

    def array(self, x: np.ndarray) -> Any:
        return x

    def arrays(self, name: str, operands: list[np.ndarray]) -> list[Any]:
        """Converted, in the layout that suits the library's op."""
        return [*map(self.array, operands)]

    def to_numpy(self, x: Any) -> np.ndarray:
        return np.asarray(x)

    def find(self, name: str) -> Function | None:
        found = (getattr(module, name, None) for module in self.modules)
        return self.ops.get(name) or next(filter(None, found), None)

    def op(self, name: str, parameters: dict[str, Any]) -> Function | None:
        function = self.find(name)
        return functools.partial(function, **parameters) if function and parameters else function

    def gradient(self, name: str, parameters: dict[str, Any], wrt: int | None) -> Function | None:
        """From `(dout, *operands)` to the gradient of operand `wrt`, or to those of all."""
        return None

    def finished(self, function: Function) -> Function:
        """`function`, made to return only when its result is ready."""
        return function


class Ztensor(Library):
    def __init__(self) -> None:
        self.zt = importlib.import_module("ztensor")
        self.modules = (self.zt, self.zt.linalg)
        self.ops = layers.in_torch_signatures(functools.partial(getattr, self.zt.nn))
        self.version = f"ztensor {self.zt.__version__} ({self.zt._ztensor.isa()})"

    def gradient(self, name: str, parameters: dict[str, Any], wrt: int | None) -> Function | None:
        if name in layers.SIZES:
            return layers.gradient_in_ztensor(self.zt.backward, name)
        return functools.partial(getattr(self.zt.backward, name), **parameters, wrt=wrt)


class NumPy(Library):
    def __init__(self) -> None:
        import scipy
        import threadpoolctl
        from scipy import linalg, special

        self.modules = (np, special, np.linalg, linalg)
        self.ops = {
            "relu": lambda x, **out: np.maximum(x, 0, **out),
            "relu6": lambda x, **out: np.clip(x, 0, 6, **out),
            "hardtanh": lambda x, **out: np.clip(x, -1, 1, **out),
            "leaky_relu": lambda x, **out: np.maximum(x, 0.01 * x, **out),
            "sigmoid": special.expit,
            "log_sigmoid": special.log_expit,
            "silu": lambda x: x * special.expit(x),
            "softplus": lambda x: np.logaddexp(x, 0),
            "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
            "gelu": lambda x: x * special.ndtr(x),
            "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
            "tanhshrink": lambda x: x - np.tanh(x),
            "lgamma": special.gammaln,
            "polygamma": lambda x, n: special.polygamma(n, x),
            "log_gammainc": lambda a, x: np.log(special.gammainc(a, x)),
            "log_gammaincc": lambda a, x: np.log(special.gammaincc(a, x)),
            "log_betainc": lambda a, b, x: np.log(special.betainc(a, b, x)),
            "log_betaincc": lambda a, b, x: np.log(special.betaincc(a, b, x)),
            "log_stdtr": lambda df, t: np.log(special.stdtr(df, t)),
            "log_iv": lambda v, x: np.log(special.ive(v, x)) + x,
            "log_kv": lambda v, x: np.log(special.kve(v, x)) - x,
            "i0": special.i0,
            "matrix_power": np.linalg.matrix_power,
            "unstack": lambda x, axis: [piece.copy() for piece in np.unstack(x, axis=axis)],
        }
        kernels = {pool.get("architecture") for pool in threadpoolctl.threadpool_info()} - {None}
        blas = "/".join(sorted(kernels))
        self.version = f"NumPy {np.__version__} (BLAS kernel {blas}), SciPy {scipy.__version__}"


class PyTorch(Library):
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.modules = (torch, torch.special, torch.nn.functional, torch.linalg)
        self.ops = {
            "svd": torch.linalg.svd,
            "cholesky": torch.linalg.cholesky,
            "solve": torch.linalg.solve,
            "expm": torch.linalg.matrix_exp,
            "log_sigmoid": torch.nn.functional.logsigmoid,
            "polygamma": lambda x, n: torch.polygamma(n, x),
            "log_gammainc": lambda a, x: torch.log(torch.special.gammainc(a, x)),
            "log_gammaincc": lambda a, x: torch.log(torch.special.gammaincc(a, x)),
            **{name: getattr(torch.special, f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
            "k0": torch.special.modified_bessel_k0,
            "k1": torch.special.modified_bessel_k1,
            "k0e": torch.special.scaled_modified_bessel_k0,
            "k1e": torch.special.scaled_modified_bessel_k1,
            "unstack": lambda x, axis: torch.unbind_copy(x, axis),
            "max": lambda x, axis: torch.amax(x, () if axis is None else axis),
            "logsumexp": lambda x, axis: torch.logsumexp(x, axis),
            "softmax": lambda x, axis: torch.softmax(x, axis),
        }
        self.ops |= layers.in_torch_signatures(functools.partial(getattr, torch.nn.functional))
        self.version = f"PyTorch {torch.__version__}"

    def array(self, x: np.ndarray) -> Any:
        if x.dtype.name == "bfloat16":  # which PyTorch does not know in an ndarray
            return self.torch.tensor(x.view("int16")).view(self.torch.bfloat16)
        return self.torch.tensor(x)

    def arrays(self, name: str, operands: list[np.ndarray]) -> list[Any]:
        arrays = super().arrays(name, operands)
        if name in layers.FASTER_WITH_CHANNELS_LAST:
            return [x.contiguous(memory_format=self.torch.channels_last) for x in arrays]
        return arrays

    def to_numpy(self, x: Any) -> np.ndarray:
        return (x.float() if x.dtype == self.torch.bfloat16 else x).detach().numpy()

    def gradient(self, name: str, parameters: dict[str, Any], wrt: int | None) -> Function | None:
        op, differentiate = self.op(name, parameters), self.torch.autograd.grad

        def gradient(dout: Any, *operands: Any) -> Any:
            moving = operands if wrt is None else operands[wrt : wrt + 1]
            for x in moving:
                x.requires_grad = True
            return differentiate(op(*operands), moving, dout)

        return op and gradient


class Jax(Library):
    def __init__(self) -> None:
        import jax
        from jax import numpy as jnp
        from jax.scipy import linalg, special

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", "cpu")
        self.jax, self.modules = jax, (jnp, special, jax.nn, jax.lax, jnp.linalg, linalg)
        self.ops = {
            "hardtanh": jax.nn.hard_tanh,
            "hardswish": jax.nn.hard_swish,
            "hardsigmoid": jax.nn.hard_sigmoid,
            "softsign": jax.nn.soft_sign,
            "gelu": functools.partial(jax.nn.gelu, approximate=False),
            "tanhshrink": lambda x: x - jnp.tanh(x),
            "polygamma": lambda x, n: special.polygamma(n, x),
            "log_gammainc": lambda a, x: jnp.log(special.gammainc(a, x)),
            "log_gammaincc": lambda a, x: jnp.log(special.gammaincc(a, x)),
            "betaincc": lambda a, b, x: special.betainc(b, a, 1 - x),
            "log_betainc": lambda a, b, x: jnp.log(special.betainc(a, b, x)),
            "log_betaincc": lambda a, b, x: jnp.log(special.betainc(b, a, 1 - x)),
            "matrix_power": jnp.linalg.matrix_power,
        }
        self.ops |= layers.in_jax(jax)
        self.version = f"JAX {jax.__version__}"

    def array(self, x: np.ndarray) -> Any:
        return self.jax.numpy.array(x)

    def gradient(self, name: str, parameters: dict[str, Any], wrt: int | None) -> Function | None:
        op = self.op(name, parameters)

        def gradient(dout: Any, *operands: Any) -> Any:
            if wrt is None:
                return self.jax.vjp(op, *operands)[1](dout)
            _, pull = self.jax.vjp(
                lambda x: op(*operands[:wrt], x, *operands[wrt + 1 :]), operands[wrt]
            )
            return pull(dout)

        return op and gradient

    def finished(self, function: Function) -> Function:
        compiled = self.jax.jit(function)

        def run(*operands: Any) -> Any:
            result = compiled(*operands)
            last = result
            while isinstance(last, tuple | list):
                last = last[-1]
            last.block_until_ready()
            return result

        return run


LIBRARIES = {"ztensor": Ztensor, "numpy": NumPy, "torch": PyTorch, "jax": Jax}
