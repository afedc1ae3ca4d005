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
