"""Importing, and the settings that the environment gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ztensor as zt
from support import ISAS

PACKAGE = Path(zt.__file__).parent


def python(code, cwd=PACKAGE.parent, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ZTENSOR_", "OMP_"))}
    command = [sys.executable, "-c", code]
    env = inherited | settings
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("isa", ISAS)
def test_the_environment_chooses_the_instruction_set(isa):
    shown = python("import ztensor; ztensor.show_config()", ZTENSOR_ISA=isa).stdout
    assert f"instruction set {isa} " in shown


def test_an_unknown_instruction_set_is_refused():
    error = python("import ztensor", ZTENSOR_ISA="mmx").stderr
    assert f"ImportError: ZTENSOR_ISA is 'mmx', but this processor runs: {' '.join(ISAS)}" in error


def test_the_unbuilt_source_folder_says_what_to_do(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "ztensor", ignore=shutil.ignore_patterns("*.so"))
    assert "make build" in python("import ztensor", cwd=tmp_path).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="affinity is Linux's")
@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 1),
        ({"OMP_NUM_THREADS": "3,2"}, 3),
        ({"OMP_NUM_THREADS": "3", "ZTENSOR_NUM_THREADS": "5"}, 5),
        ({"ZTENSOR_NUM_THREADS": "many"}, 1),
    ],
)
def test_the_default_thread_count(settings, count):
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert (
        python(f"{pin}; import ztensor; print(ztensor.get_num_threads())", **settings).stdout
        == f"{count}\n"
    )


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (2**40, ValueError), (1.5, TypeError)]
)
def test_a_bad_thread_count_changes_nothing(count, error):
    before = zt.get_num_threads()
    with pytest.raises(error, match="set_num_threads"):
        zt.set_num_threads(count)
    assert zt.get_num_threads() == before


@pytest.mark.parametrize("imports", ["threadpoolctl, ztensor", "ztensor, threadpoolctl"])
def test_threadpoolctl_sees_and_limits_the_pool(imports):
    code = f"""
import {imports}
(pool,) = (info for info in threadpoolctl.threadpool_info() if info["user_api"] == "ztensor")
print(pool["num_threads"], pool["version"] == ztensor.__version__)
for limits in (1, 10_000, {{"blas": 1}}, {{"ztensor": 2}}):
    with threadpoolctl.threadpool_limits(limits):
        print(ztensor.get_num_threads())
print(ztensor.get_num_threads())
"""
    assert python(code, ZTENSOR_NUM_THREADS="3").stdout == "3 True\n1\n256\n3\n2\n3\n"


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_limit_from_threadpoolctl_holds_back_the_threads():
    code = """
import os, numpy as np, threadpoolctl, ztensor as zt
def threads_started():
    before = len(os.listdir("/proc/self/task"))
    zt.exp(np.zeros(1_000_000))
    return len(os.listdir("/proc/self/task")) - before
with threadpoolctl.threadpool_limits(1):
    print(threads_started())
print(threads_started())
"""
    assert python(code, ZTENSOR_NUM_THREADS="3").stdout == "0\n2\n"


def test_importing_needs_only_numpy():
    code = """
import sys, numpy
sys.modules["threadpoolctl"] = None
before = set(sys.modules)
import ztensor
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert set(python(code).stdout.split()) - {"numpy"} == {"ztensor"}
