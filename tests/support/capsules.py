"""The inside of a DLPack capsule, which holds a DLManagedTensorVersioned."""

import ctypes

FIELDS = {
    "flags": (ctypes.c_uint64, 24),
    "data": (ctypes.c_void_p, 32),
    "device_type": (ctypes.c_int32, 40),
}

address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def field_of(capsule, name):
    kind, offset = FIELDS[name]
    return kind.from_address(address_in(capsule, b"dltensor_versioned") + offset)
