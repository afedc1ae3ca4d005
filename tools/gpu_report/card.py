"""The GPU that ztensor will use, as its driver describes it before anything is built."""

import ctypes
from typing import NamedTuple

# CUdevice_attribute
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76


class Card(NamedTuple):
    architecture: int
    description: str


def first_visible_card():
    """Raises OSError if there is none."""
    driver = ctypes.CDLL("libcuda.so.1")

    def ask(function, answer, *arguments):
        if status := getattr(driver, function)(ctypes.byref(answer), *arguments):
            raise OSError(f"{function} failed with status {status}")
        return answer.value

    if status := driver.cuInit(0):
        raise OSError(f"cuInit failed with status {status}")
    device = ask("cuDeviceGet", ctypes.c_int(), 0)
    name = ask("cuDeviceGetName", ctypes.create_string_buffer(256), 256, device).decode()
    major = ask("cuDeviceGetAttribute", ctypes.c_int(), COMPUTE_CAPABILITY_MAJOR, device)
    minor = ask("cuDeviceGetAttribute", ctypes.c_int(), COMPUTE_CAPABILITY_MINOR, device)
    memory = ask("cuDeviceTotalMem_v2", ctypes.c_size_t(), device)
    version = ask("cuDriverGetVersion", ctypes.c_int())
    return Card(
        10 * major + minor,
        f"{name}, sm_{major}{minor}, {memory / 2**30:.0f} GiB, "
        f"with a driver for CUDA {version // 1000}.{version % 1000 // 10}",
    )
