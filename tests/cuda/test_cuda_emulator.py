"""What only the emulator can stage: other cards and drivers, and kernels that misbehave."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ztensor as zt


@pytest.fixture
def python(emulator):
    def run(code, **settings):
        path = str(Path(emulator.__file__).parent)
        preamble = f"import numpy as np, ztensor as zt; zt.__path__.insert(0, {path!r})\n"
        return subprocess.run(
            [sys.executable, "-c", preamble + code],
            cwd=Path(zt.__file__).parents[1],
            env=os.environ | settings | {"PYTHONPATH": str(Path(__file__).parents[1])},
            capture_output=True,
            text=True,
        )

    return run


USE = """
print(zt.cuda.is_available(), zt.cuda.device_count())
print(zt.sum(zt.ones(3, device="cuda")).item())
"""


# The emulator is built for 86, 90 and 100, as if by CUDA 13.0.
@pytest.mark.parametrize(
    ("card", "driver"), [(86, 13000), (89, 12080), (90, 12080), (103, 12080), (120, 13000)]
)
def test_a_card_with_machine_code_or_ptx_is_available(python, card, driver):
    result = python(USE, EMULATED_CARD=str(card), EMULATED_DRIVER=str(driver))
    assert result.stdout == "True 1\n3.0\n", result.stderr


@pytest.mark.parametrize(
    ("card", "driver", "more"),
    [
        (75, 13000, ""),
        (80, 13000, ""),
        (120, 12080, ", and the driver is too old for this toolkit's PTX"),
    ],
)
def test_any_other_card_is_counted_but_refused(python, card, driver, more):
    result = python(USE, EMULATED_CARD=str(card), EMULATED_DRIVER=str(driver))
    assert result.stdout == "False 1\n"
    assert result.stderr.splitlines()[-1] == (
        f"RuntimeError: ones: cuda is not available: the GPU is an sm_{card}, but ztensor was "
        f"built with ARCHS=86,90,100{more}; install it again with ARCHS={card}"
    )


def test_no_build_is_suggested_for_a_card_that_none_can_serve(python):
    result = python(USE, EMULATED_CARD="60")
    assert result.stdout == "False 1\n"
    assert result.stderr.endswith("the GPU is an sm_60, and ztensor needs sm_70 or later\n")


MISLABELLED = """
import resource
from support.capsules import field_of
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def claimed_for_cuda(array):
    capsule = array.__dlpack__(max_version=(1, 0))
    field_of(capsule, "device_type").value = 2
    return zt._ztensor.borrow(capsule)

host = claimed_for_cuda(np.ones((64, 64), "float32"))
device = zt._ztensor.upload(np.ones((64, 64), "float32"))
"""


@pytest.mark.parametrize(
    "call",
    [
        "zt.exp(x)",
        "zt.exp(x[::3, ::5])",
        "zt.astype(x, 'int8')",
        "zt.sum(x)",
        "zt.stack([device] * 500 + [x])",
        "zt.matrix_power(zt.reshape(x[0, :4], (2, 2)), 3)",
    ],
)
def test_a_kernel_that_reads_host_memory_ends_the_process(python, call):
    result = python(f"{MISLABELLED}for x in device, host: {call}; print('done', flush=True)")
    assert result.stdout == "done\n"
    assert result.returncode != 0
    assert "emulated CUDA: a kernel reads host memory" in result.stderr


def test_host_code_that_reads_device_memory_ends_the_process(python):
    result = python(
        f"""{MISLABELLED}
import ctypes
capsule = zt._ztensor.wrap(zt.exp(device)).__dlpack__(max_version=(1, 0))
address = field_of(capsule, "data").value
print("found", flush=True)
ctypes.string_at(address, 1)
"""
    )
    assert (result.stdout, result.returncode) == ("found\n", -signal.SIGSEGV)
