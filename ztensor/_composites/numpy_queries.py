"""NumPy's functions that have no gradient to lose."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._core.array import Array
from .._primitives.checks import require_shape
from .lengths import positions
from .numpy_arguments import is_call_on_gpu, operand, sample_like
from .precision import Function

# NumPy can answer whatever call of these no op does.
_OF_VALUES = """allclose argpartition argsort argwhere array2string array_equal array_equiv
array_repr array_str bitwise_count count_nonzero digitize flatnonzero gcd isclose
iscomplex isin isnat isneginf isposinf isreal ix_ lcm lexsort min_scalar_type packbits
ravel_multi_index searchsorted spacing unpackbits unravel_index"""
WITHOUT_GRADIENT = {getattr(np, name) for name in _OF_VALUES.split()}
if "in1d" in vars(np):  # before NumPy 2.4
    WITHOUT_GRADIENT.add(vars(np)["in1d"])


def _of_dtypes(function: Any) -> Function:
    """It reads no values, so its answer is Python's own under vmap and in a trace too."""
    return lambda *args, **kwargs: function(*map(sample_like, args), **kwargs)


def _einsum_path(*arguments: Any, **options: Any) -> Any:
    def stand_in(x: Any) -> Any:
        return np.broadcast_to(0.0, [*map(int, x.shape)]) if isinstance(x, Array) else x

    return np.einsum_path(*map(stand_in, arguments), **options)


def size_of(x: Any, axis: Any = None) -> Any:
    return (
        x.size
        if axis is None
        else math.prod(x.shape[k] for k in normalize_axis_tuple(axis, x.ndim))
    )


def _index(array: Any) -> Any:
    """NumPy's own array, unless it is to index a Tensor on the GPU."""
    return operand(array) if is_call_on_gpu.get() else array


def _diag_indices_from(x: Any) -> Any:
    message = "diag_indices_from: the shape is {}, and must be like {}"
    require_shape(x.shape, [*x.shape[:1]] * max(x.ndim, 2) or [0, 0], ValueError, message)
    length = x.shape[0]
    return (_index(np.arange(length)) if type(length) is int else positions(0, length, x),) * x.ndim


def _triangle_of(indices: Function) -> Function:
    def answer(x: Any, k: int = 0) -> Any:
        if x.ndim != 2:
            raise ValueError(f"{indices.__name__}_from: the array must be a matrix")
        return tuple(map(_index, indices(int(x.shape[0]), k, int(x.shape[1]))))

    return answer


FUNCTIONS: dict[Any, Function] = {
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: size_of,
    **{
        function: _of_dtypes(function)
        for function in (np.result_type, np.can_cast, np.common_type, np.iscomplexobj, np.isrealobj)
    },
    np.einsum_path: _einsum_path,
    np.diag_indices_from: _diag_indices_from,
    np.tril_indices_from: _triangle_of(np.tril_indices),
    np.triu_indices_from: _triangle_of(np.triu_indices),
}
