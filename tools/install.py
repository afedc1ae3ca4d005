"""Installs ztensor as users do, and runs the README's first example outside the checkout.

One environment gets a wheel built from the sdist, beside the oldest NumPy that is allowed. The
other gets the last commit, through `pip install git+file://`. Each compiles everything; with ccache
as the compiler, what `make build` has compiled is not compiled again.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_WHEEL = 6_000_000

# What an example of a few lines might not reach.
CHECK = """
import importlib, pathlib, pkgutil, sys
import numpy as np, ztensor as zt
home = pathlib.Path(zt.__file__).parent
assert home.is_relative_to(sys.prefix), home
for name in sys.argv[1:]:
    assert (home / name).is_file(), f"{name} was not installed"
assert zt.grad(zt.square)(3.0) == 6
assert zt.exp(np.ma.array([0.0, 1.0], mask=[False, True])).tolist() == [1.0, None]
print(f"ztensor {zt.__version__} runs on Python {sys.version.split()[0]}, NumPy {np.__version__}")
"""

# Each is timed after those before it, in a new interpreter that has imported NumPy.
FIRST_USES = {
    "import ztensor": "import ztensor as zt",
    "the first op": "zt.exp(x)",
    "the first grad": "zt.grad(lambda x: zt.sum(zt.exp(x)))(x)",
    "the first jit": "zt.jit(lambda x: zt.sum(zt.exp(x)))(x)",
    "the first composite": "zt.sort(x)",
}
# CPU time, which is the same on an idle machine and still means something on a busy one.
TIMER = """
import sys, time, numpy
x = numpy.ones(3)
for statement in sys.argv[1:]:
    start = time.thread_time()
    exec(statement)
    print(1000 * (time.thread_time() - start))
"""
TIMED_RUNS = 15


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["ZTENSOR_CUDA"] = "0"
    return subprocess.run(command, env=environment, check=True, **options).stdout


def readme_example():
    found = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    if not found:
        sys.exit("README.md has no Python example")
    return found[1]


def report_import_time(python, folder):
    """pip has written the .pyc files. Other work on the machine only ever adds time."""
    command = python, "-c", TIMER, *FIRST_USES.values()
    runs = [run(*command, cwd=folder, stdout=subprocess.PIPE).split() for _ in range(TIMED_RUNS)]
    for use, *times in zip(FIRST_USES, *runs, strict=True):
        least = min(map(float, times))
        print(f"{use}: {least:.1f} ms of CPU time (least of {TIMED_RUNS} runs)", flush=True)


def install_and_run(base_python, folder, example, ztensor, *pins):
    folder.mkdir()
    run(base_python, "-m", "venv", "venv", cwd=folder)
    python = folder / "venv/bin/python"
    pip = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    run(*pip, "install", ztensor, *pins, cwd=folder)
    sources = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "ztensor", text=True)
    run(python, "-c", CHECK, *sources.split(), cwd=folder)
    report_import_time(python, folder)
    # Only now, so that the checks above had nothing but what ztensor asks for.
    run(*pip, "install", "scipy", *pins, cwd=folder)
    run(python, "-W", "error", "-c", example, cwd=folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="for the install from git")
    other_python = parser.parse_args().python
    example = readme_example()
    (numpy,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # `build` makes the sdist, and then the wheel from that alone.
        run(sys.executable, "-m", "build", "--quiet", "--outdir", folder, cwd=ROOT)
        (wheel,) = folder.glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.2f} MB", flush=True)
        if wheel.stat().st_size >= LARGEST_WHEEL:
            sys.exit(f"the wheel must be under {LARGEST_WHEEL / 1e6:g} MB")
        install_and_run(sys.executable, folder / "wheel", example, wheel, numpy.replace(">=", "=="))
        install_and_run(other_python, folder / "git", example, f"git+{ROOT.as_uri()}")


if __name__ == "__main__":
    main()
