"""Builds the extensions. The makefiles under csrc/ compile them, in parallel."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform == "win32":
    sys.exit("ztensor builds on Linux and macOS. On Windows, install it inside WSL: wsl --install")

CPU = Extension("ztensor._ztensor", sources=[])
CUDA = Extension("ztensor._ztensor_cuda", sources=[])

NVCC = shlex.split(os.environ.get("NVCC") or "nvcc")
OLDEST_CUDA = 12
CUDA_HEADERS = ("cub/version.cuh", "cublas_v2.h", "cufft.h", "cusolverDn.h")


def nvcc(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*NVCC, *arguments], capture_output=True, text=True, errors="replace")


def toolkit_fault() -> str | None:
    """Why the nvcc that is there cannot build the CUDA extension, if it cannot."""
    release = re.search(r"release ((\d+)\.\d+)", nvcc("--version").stdout)
    if not release:
        return "nvcc --version names no release"
    if int(release[2]) < OLDEST_CUDA:
        return f"nvcc is of CUDA {release[1]}, and {OLDEST_CUDA} or later is needed"
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "headers.cu")
        source.write_text("".join(f"#include <{name}>\n" for name in CUDA_HEADERS))
        trial = nvcc(*shlex.split(os.environ.get("NVCCFLAGS", "")), "-E", str(source))
    if trial.returncode != 0:
        return f"nvcc fails on the headers of CUDA's libraries:\n{trial.stderr.strip()}"
    return None


def wants_cuda() -> bool:
    wish = os.environ.get("ZTENSOR_CUDA", "")
    has_nvcc = shutil.which(NVCC[0]) is not None
    if wish not in ("", "0", "1"):
        sys.exit(f"ZTENSOR_CUDA is {wish!r}; it takes 0 to skip CUDA or 1 to insist on it")
    if wish == "0" or not (wish or has_nvcc):
        return False
    fault = toolkit_fault() if has_nvcc else "nvcc is not on the PATH"
    if fault and wish:
        sys.exit(f"ZTENSOR_CUDA is 1, but {fault}")
    if fault:
        print(f"warning: ztensor is built for the CPU alone, since {fault}", file=sys.stderr)
    return not fault


def make(build: Path, *arguments: str) -> None:
    # Relative, since make cannot take the spaces that the path above the checkout may hold.
    setting = f"BUILD={os.path.relpath(build, 'csrc')}"
    jobs = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    subprocess.run(["make", "-s", "-C", "csrc", f"-j{jobs}", setting, *arguments], check=True)


class BuildWithMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        build = self.build_cuda if ext.name == CUDA.name else self.build_cpu
        build(Path(self.build_temp), self.get_ext_fullpath(ext.name))

    def build_cpu(self, build: Path, target: str) -> None:
        includes = (sysconfig.get_path("include"), np.get_include())
        make(build, "module", "PYTHON_FLAGS=" + shlex.join(f"-isystem{path}" for path in includes))
        sources = [*Path("csrc").glob("python/*.c"), *Path("csrc").glob("ops/*/*binding.c")]
        objects = [build / c.relative_to("csrc").with_suffix(".o") for c in sorted(sources)]
        self.compiler.link_shared_object(
            [*map(str, objects), str(build / "libztensor.a")],
            target,
            libraries=["m"],
            extra_postargs=["-pthread"],
        )

    def build_cuda(self, build: Path, target: str) -> None:
        make(build / "cuda", "-f", "cuda/cuda.mk", f"PYTHON={shlex.quote(sys.executable)}")
        shutil.copy(build / "cuda" / "_ztensor_cuda.so", target)


setup(ext_modules=[CPU, CUDA] if wants_cuda() else [CPU], cmdclass={"build_ext": BuildWithMake})
