"""The runner of `make gpu-report`, with stand-ins for the driver and the toolkit's programs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpu_report.report import FAILED, PASSED, UNFINISHED, Report

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="CUDA needs Linux")

ROOT = Path(__file__).parents[2]

DRIVER = """
#include <stdlib.h>
#include <string.h>
static int card(void) { return atoi(getenv("CARD")); }
int cuInit(unsigned flags) { return card() ? 0 : 100; }
int cuDeviceGet(int *device, int index) { return *device = index; }
int cuDeviceGetName(char *name, int room, int device) { return !strcpy(name, "A card"); }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return !(*bytes = 16UL << 30); }
int cuDriverGetVersion(int *version) { return !(*version = 12040); }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? card() / 10 : card() % 10;
    return attribute != 75 && attribute != 76;
}
"""
PROGRAMS = {
    "nvcc": "printf 'sm_75\\nsm_100\\nsm_90\\n'",
    "make": 'echo make "$@"; exit $MAKE_STATUS',
    "compute-sanitizer": """
        case $3 in --tool=racecheck) echo "a hazard"; exit 1; esac
        echo "========= ERROR SUMMARY: 0 errors"
    """,
}


@pytest.fixture(scope="module")
def gpu_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toolkit")
    compiler = "cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"
    subprocess.run(compiler, input=DRIVER, text=True, check=True)
    for name, script in PROGRAMS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o755)

    def run(*arguments, card=75, make_status=0):
        report = folder / "report.md"
        report.write_text("Earlier\n")
        settings = {"CARD": card, "MAKE_STATUS": make_status, "PYTHONPATH": "tools"}
        settings |= {"PATH": folder, "LD_LIBRARY_PATH": folder}
        result = subprocess.run(
            [sys.executable, "-m", "gpu_report", f"--report={report}", *arguments],
            cwd=ROOT,
            env=os.environ | {name: str(value) for name, value in settings.items()},
            capture_output=True,
        )
        return result.returncode, report.read_text()

    return run


@pytest.mark.parametrize(("card", "built"), [(75, 75), (90, 90), (120, 100)])
def test_it_builds_for_the_card_or_the_newest_that_nvcc_knows(gpu_report, card, built):
    status, text = gpu_report("build", card=card)
    assert (status, text.startswith("Earlier\n")) == (0, True)
    assert f"A card, sm_{card}, 16 GiB, with a driver for CUDA 12.4" in text
    assert f"make -s cuda-package ARCHS={built} " in text


@pytest.mark.parametrize(
    ("trouble", "sign"),
    [({"card": 0}, "cuInit failed with status 100"), ({"make_status": 2}, "make")],
)
def test_nothing_runs_without_a_build(gpu_report, trouble, sign):
    status, text = gpu_report(**trouble)
    assert (status, text.startswith("# ztensor"), text.count("## ")) == (1, True, 1)
    assert sign in text
    assert "**Build: FAILED**" in text


def test_a_finding_of_the_sanitizer_fails_its_stage(gpu_report):
    status, text = gpu_report("sanitizer", "--tests=test_shapes.py")
    assert (status, text.count("ERROR SUMMARY: 0 errors")) == (1, 3)
    for sign in ("racecheck tests/ops/test_shapes.py: FAILED", "a hazard", "**Sanitizer: FAILED**"):
        assert sign in text


def test_commands_are_reported_as_they_end_and_stopped_with_their_children(tmp_path):
    path = tmp_path / "report.md"
    commands = {
        "first": ["echo", "fine"],
        "second": ["sh", "-c", f"grep -c first {path}; kill -9 $$"],
        "third": [tmp_path / "absent"],
    }
    with path.open("w") as file:
        report = Report(file)
        assert report.run_each(commands, 1, "".join) == [PASSED, FAILED, FAILED]
        report.allow(0.1)
        endless = ["sh", "-c", "sleep 100000 & wait"]
        assert report.run_each({"a": endless, "b": endless}, 1, "".join) == [UNFINISHED] * 2
    lines = [line.strip() for line in path.read_text().splitlines() if line.strip()]
    assert (lines[0][-6:], lines[1][-16:], lines[2]) == ("(fine)", "(exit status -9)", "1")
