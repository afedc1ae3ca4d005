"""Arguments and results as JSON, which outlives any version of ztensor, NumPy or Python."""

import math

import ml_dtypes  # noqa: F401 (teaches NumPy the name bfloat16)
import numpy as np

import ztensor as zt


def _encode_array(kind, x):
    flat = np.ravel(x)
    if flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    values = (flat if flat.dtype.kind in "biu" else flat.astype("float64")).tolist()
    return {"type": kind, "dtype": x.dtype.name, "shape": list(x.shape), "values": values}


def _decode_array(data):
    dtype = np.dtype(data["dtype"])
    stored = np.finfo(dtype).dtype if dtype.kind == "c" else dtype
    return np.array(data["values"], stored).view(dtype).reshape(data["shape"])


def encode(x):
    if isinstance(x, zt.Tensor):
        return _encode_array("Tensor", x.detach().numpy()) | {"requires_grad": x.requires_grad}
    if isinstance(x, zt.Spec):
        return {"type": "Spec", "dtype": x.dtype.name, "shape": list(x.shape)}
    if isinstance(x, zt.Program):
        return {"type": "Program", "inputs": encode(x.inputs), "outputs": encode(x.outputs)}
    if isinstance(x, np.ndarray | np.generic):
        return _encode_array("ndarray" if isinstance(x, np.ndarray) else "scalar", x)
    if isinstance(x, np.dtype):
        return {"type": "dtype", "dtype": x.name}
    if isinstance(x, dict):
        return {"type": type(x).__name__, "items": [[key, encode(x[key])] for key in x]}
    if isinstance(x, list | tuple):
        return {"type": type(x).__name__, "items": [*map(encode, x)]}
    if x is None or isinstance(x, bool | int | float | str):
        return x
    raise TypeError(f"{type(x).__name__} has no encoding")


def decode(data):
    """Makes arguments. Results are compared as they are stored."""
    if not isinstance(data, dict):
        return data
    return {
        "Tensor": lambda: zt.tensor(_decode_array(data), requires_grad=data["requires_grad"]),
        "Spec": lambda: zt.Spec(data["shape"], data["dtype"]),
        "ndarray": lambda: _decode_array(data),
        "scalar": lambda: _decode_array(data)[()],
        "dtype": lambda: np.dtype(data["dtype"]),
        "dict": lambda: {key: decode(item) for key, item in data["items"]},
        "list": lambda: [*map(decode, data["items"])],
        "tuple": lambda: (*map(decode, data["items"]),),
    }[data["type"]]()


def differences(got, want, rtol=0.0, atol=0.0, path="result"):
    """Yields where two encoded values differ. The sign of a zero counts, and that of a NaN not."""
    if type(got) is type(want) is dict and got.keys() == want.keys():
        for key in want:
            yield from differences(got[key], want[key], rtol, atol, f"{path}.{key}")
    elif type(got) is type(want) is list and len(got) == len(want):
        for i, pair in enumerate(zip(got, want, strict=True)):
            yield from differences(*pair, rtol, atol, f"{path}[{i}]")
    elif repr(got) != repr(want):
        is_close = (
            (rtol or atol)
            and type(got) is type(want) is float
            and math.isclose(got, want, rel_tol=rtol, abs_tol=atol)
        )
        if not is_close:
            yield f"{path} is {got!r:.200}, and was {want!r:.200}"
