"""The one table through which the extension and `_core` reach the layers above them.

`ztensor/_hooks.py` fills it in.
"""

from collections.abc import Callable
from typing import Any

Hook = Callable[..., Any]


class Hooks:
    # For the extension: see csrc/python/hooks.c.
    tensor_type: type
    apply: Hook
    foreign: Hook
    save: Hook
    link: Hook
    refresh: Hook
    load: Hook  # imports a layer that loads on first use
    # For `_core`, mostly the methods of Tensor and Spec.
    as_number: Hook
    index: Hook
    assign: Hook
    from_parts: Hook
    backward: Hook
    array_ufunc: Hook
    array_function: Hook
    array_namespace: Hook
    export_dlpack: Hook


hooks = Hooks()
