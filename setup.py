"""Builds the extensions. The makefiles under csrc/ compile them, in parallel."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform == "win32":
    sys.exit("ztensor builds on Linux and macOS. On Windows, install it inside WSL: wsl --install")

CPU = Extension("ztensor._ztensor", sources=[])
CUDA = Extension("ztensor._ztensor_cuda", sources=[])


def wants_cuda() -> bool:
    wish = os.environ.get("ZTENSOR_CUDA", "")
    has_nvcc = shutil.which("nvcc") is not None
    if wish not in ("", "0", "1"):
        sys.exit(f"ZTENSOR_CUDA is {wish!r}; it takes 0 to skip CUDA or 1 to insist on it")
    if wish == "1" and not has_nvcc:
        sys.exit("ZTENSOR_CUDA is 1, but nvcc is not on the PATH")
    return has_nvcc and wish != "0"


def make(build: Path, *arguments: str) -> None:
    # Relative, since make cannot take the spaces that the path above the checkout may hold.
    setting = f"BUILD={os.path.relpath(build, 'csrc')}"
    jobs = f"-j{os.cpu_count()}"
    subprocess.run(["make", "-s", "-C", "csrc", jobs, setting, *arguments], check=True)


class BuildWithMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        build = self.build_cuda if ext.name == CUDA.name else self.build_cpu
        build(Path(self.build_temp), self.get_ext_fullpath(ext.name))

    def build_cpu(self, build: Path, target: str) -> None:
        includes = (sysconfig.get_path("include"), np.get_include())
        make(build, "module", "PYTHON_FLAGS=" + shlex.join(f"-isystem{path}" for path in includes))
        objects = [
            build / "python" / f"{c.stem}.o" for c in sorted(Path("csrc/python").glob("*.c"))
        ]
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
