"""Builds the extension: csrc/Makefile compiles for each instruction set, and this links."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform == "win32":
    sys.exit("ztensor builds on Linux and macOS. On Windows, install it inside WSL: wsl --install")


class BuildWithMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        build = Path(self.build_temp)
        includes = (sysconfig.get_path("include"), np.get_include())
        python_flags = shlex.join(f"-isystem{path}" for path in includes)
        command = ["make", "-s", "-C", "csrc", f"-j{os.cpu_count()}", "module"]
        # Relative, since make cannot take the spaces that the path above the checkout may hold.
        settings = [f"BUILD={os.path.relpath(build, 'csrc')}", f"PYTHON_FLAGS={python_flags}"]
        subprocess.run([*command, *settings], check=True)

        objects = [
            build / "python" / f"{c.stem}.o" for c in sorted(Path("csrc/python").glob("*.c"))
        ]
        self.compiler.link_shared_object(
            [*map(str, objects), str(build / "libztensor.a")],
            self.get_ext_fullpath(ext.name),
            libraries=["m"],
            extra_postargs=["-pthread"],
        )


setup(
    ext_modules=[Extension("ztensor._ztensor", sources=[])], cmdclass={"build_ext": BuildWithMake}
)
