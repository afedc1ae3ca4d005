"""What setup.py and the makefiles decide, seen through stand-ins for nvcc and make."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAKE = shutil.which("make")
CPU, CUDA = "ztensor._ztensor", "ztensor._ztensor_cuda"

NVCC = """#!/bin/sh
if [ "$1" = --version ]; then echo "Cuda compilation tools, {release}, V0.0.1"; exit; fi
for source; do :; done
while read -r line; do
    case $line in *"<{missing}>") echo "fatal error: {missing}: No such file" >&2; exit 1; esac
done < "$source"
"""
FAULTY_TOOLKITS = [
    ("release 11.8", None, "nvcc is of CUDA 11.8, and 12 or later is needed"),
    ("release 9.2", None, "nvcc is of CUDA 9.2, and 12 or later is needed"),
    ("damaged", None, "nvcc --version names no release"),
    ("release 12.4", "cublas_v2.h", "libraries:\nfatal error: cublas_v2.h: No such file"),
    ("release 13.0", "cufft.h", "libraries:\nfatal error: cufft.h: No such file"),
    ("release 13.0", "cusolverDn.h", "libraries:\nfatal error: cusolverDn.h: No such file"),
]
LIST_EXTENSIONS = """
import runpy, setuptools
setuptools.setup = lambda ext_modules, **rest: print(*(module.name for module in ext_modules))
runpy.run_path("setup.py")
"""


def install(path, script):
    path.write_text(script)
    path.chmod(0o755)


def run(*command, **settings):
    own = ("ZTENSOR_", "NVCC", "ARCHS", "MAKE", "MFLAGS")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(own)}
    env = inherited | {name: str(value) for name, value in settings.items()}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.fixture
def extensions(tmp_path):
    def chosen_with(release, missing=None, **settings):
        if release:
            install(tmp_path / "nvcc", NVCC.format(release=release, missing=missing))
        return run(sys.executable, "-c", LIST_EXTENSIONS, PATH=tmp_path, **settings)

    return chosen_with


@pytest.mark.parametrize("release", ["release 12.0", "release 13.1"])
@pytest.mark.parametrize(("wish", "built"), [("", [CPU, CUDA]), ("1", [CPU, CUDA]), ("0", [CPU])])
def test_a_fit_toolkit_is_used_unless_declined(extensions, release, wish, built):
    result = extensions(release, ZTENSOR_CUDA=wish)
    assert (result.stdout.split(), result.stderr) == (built, "")


@pytest.mark.parametrize(("release", "missing", "reason"), FAULTY_TOOLKITS)
def test_an_unfit_toolkit_gives_a_warning_and_a_cpu_build(extensions, release, missing, reason):
    result = extensions(release, missing)
    assert (result.returncode, result.stdout.split()) == (0, [CPU])
    assert result.stderr.startswith("warning: ztensor is built for the CPU alone, since ")
    assert reason in result.stderr


@pytest.mark.parametrize(
    ("release", "missing", "reason"), [*FAULTY_TOOLKITS, (None, None, "nvcc is not on the PATH")]
)
def test_insisting_on_an_unfit_toolkit_is_an_error(extensions, release, missing, reason):
    result = extensions(release, missing, ZTENSOR_CUDA=1)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("ZTENSOR_CUDA is 1, but ")
    assert reason in result.stderr


@pytest.mark.parametrize(("release", "wish"), [(None, ""), ("release 11.8", "0")])
def test_a_cpu_build_that_is_meant_is_quiet(extensions, release, wish):
    result = extensions(release, ZTENSOR_CUDA=wish)
    assert (result.stdout.split(), result.stderr) == ([CPU], "")


def test_the_toolkit_that_is_checked_is_the_one_that_make_will_use(extensions, tmp_path):
    install(tmp_path / "other", NVCC.format(release="release 12.0", missing=None))
    assert extensions("release 11.8", NVCC=tmp_path / "other").stdout.split() == [CPU, CUDA]


def plan_cuda(folder, archs):
    settings = f"BUILD={folder}", f"ARCHS={archs}", f"PYTHON={sys.executable}"
    return run(MAKE, "-n", "-C", "csrc", "-f", "cuda/cuda.mk", *settings, "cuda/range.o")


@pytest.mark.parametrize(
    ("archs", "codes"),
    [
        ("75", "75:sm_75 75:compute_75"),
        ("90 80", "80:sm_80 80:sm_90 80:compute_80"),
        ("120 8.6 120", "86:sm_86 86:sm_120 86:compute_86"),
        ("90,75,80", "75:sm_75 75:compute_75 80:sm_80 80:sm_90 80:compute_80"),
    ],
)
def test_architectures_come_in_any_order(tmp_path, archs, codes):
    found = re.findall(r"-gencode=arch=compute_(\d+),code=(\w+)", plan_cuda(tmp_path, archs).stdout)
    assert [":".join(pair) for pair in found] == codes.split()


def test_architectures_must_be_numbers(tmp_path):
    assert "ARCHS is 'ampere'; it takes compute" in plan_cuda(tmp_path, "ampere").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="affinity is Linux's")
@pytest.mark.parametrize("count", [1, 2])
def test_builds_take_a_job_for_each_processor_that_they_may_use(tmp_path, count):
    processors = sorted(os.sched_getaffinity(0))[:count]
    pin = shutil.which("taskset"), "--cpu-list", ",".join(map(str, processors))
    install(tmp_path / "make", '#!/bin/sh\necho "$@"; exit 1')
    folders = f"--build-temp={tmp_path}", f"--build-lib={tmp_path}"
    for result in (
        run(*pin, sys.executable, "setup.py", "build_ext", *folders, PATH=tmp_path),
        run(*pin, MAKE, "lib", f"MAKE={tmp_path / 'make'}", OMP_NUM_THREADS=7),
    ):
        assert f" -j{len(processors)} " in result.stdout


@pytest.mark.parametrize("makefile", ["Makefile", "cuda/cuda.mk"])
def test_a_build_tells_its_progress_at_every_tenth_unit(tmp_path, makefile):
    settings = f"BUILD={tmp_path}", f"PYTHON={sys.executable}"
    plan = run(MAKE, "-n", "-C", "csrc", "-f", makefile, *settings).stdout
    total = plan.count(" -MMD ")
    told = re.findall(r"\[(\d+/\d+)\] compiling ", plan)
    assert total > 10
    assert told == [f"{done}/{total}" for done in range(0, total, 10)]
