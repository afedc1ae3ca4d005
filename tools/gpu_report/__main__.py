"""Builds for the GPU that is present, runs the device tests, compute-sanitizer and the benchmark,
and writes one report as it goes: make gpu-report ARGS="..."

It needs nvcc, and a Python with NumPy, SciPy and pytest. Stages that are named run alone, after
whatever the build lacks, and add to the report; a run of them all starts a new one.
"""

import argparse
import importlib.metadata
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from .card import first_visible_card
from .report import FAILED, PASSED, Report, excerpt, outcome_of, worst

REQUIRED = ["numpy", "scipy", "pytest"]
OPTIONAL = ["hypothesis", "ml_dtypes", "mpmath", "gmpy2", "torch", "cupy", "jax"]

# These fill the GPU's memory, so they need it to themselves.
SOLITARY = "tests/cuda/test_cuda_limits.py"

# memcheck sees every kind of kernel; the others, those in which threads work together.
COOPERATIVE = [
    "cuda_executor",
    "cuda_factorisations",
    "cuda_matrices",
    "cuda_routines",
    "reductions",
    "indexing",
    "shapes",
]
SANITIZED = {
    "memcheck": ["cuda_kernels", "cuda_layers", *COOPERATIVE, "matrices", "matrix_power"],
    "initcheck": COOPERATIVE,
    "synccheck": COOPERATIVE,
    "racecheck": COOPERATIVE,
}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def describe_python():
    versions = [f"{name} {importlib.metadata.version(name)}" for name in REQUIRED]
    missing = [name for name in OPTIONAL if not find_spec(name)]
    return [
        f"- Python {platform.python_version()}, {', '.join(versions)}",
        f"- Missing, so that the tests that need them are skipped: {', '.join(missing) or 'none'}",
    ]


def build(report, options):
    if options.emulated:
        report.write("- The emulator stands in for a GPU, so times mean nothing")
        settings = ["CUDA_MAKEFILE=../tests/cuda/emulator/emulator.mk", "CUDA_BUILD=build/emulated"]
    else:
        card = first_visible_card()
        report.write(f"- {card.description}")
        report.write(f"- nvcc: {output_of('nvcc', '--version').splitlines()[-1]}")
        known = map(int, re.findall(r"\d+", output_of("nvcc", "--list-gpu-code")))
        # A card that is newer than the toolkit runs its PTX. nvcc itself refuses one too old.
        usable = [architecture for architecture in known if architecture <= card.architecture]
        settings = [f"ARCHS={max(usable, default=card.architecture)}"]
    report.write(f"- {platform.platform()}, {len(os.sched_getaffinity(0))} processors")
    report.write(*describe_python(), f"- Built with {' '.join(settings)}")
    report.allow(None)
    settings += f"PACKAGE={options.package.name}", f"PYTHON={sys.executable}"
    return report.run(["make", "-s", "cuda-package", *settings])


def pytest(options, *arguments):
    return [
        *(sys.executable, "-P", "-m", "pytest", "-q", "-rfEs", "--tb=short", "--device=cuda"),
        *(
            "-p",
            "support.missing_packages",
            "-p",
            "no:cacheprovider",
            "-o",
            "pythonpath=tools docs/examples",
        ),
        *(["--emulated"] if options.emulated else []),
        *("-k", options.tests, *arguments),
    ]


def counts_in(lines):
    """What pytest and compute-sanitizer say last."""
    counts = r"\d+ (?:passed|skipped).*(?= in )|\w+ SUMMARY.*"
    return "; ".join(re.findall(counts, "\n".join(lines)))


def collect(report, options):
    """How that went, and the files that have tests to run, the fullest first."""
    lines = []
    status = report.execute(pytest(options, "--collect-only", "-q"), lines.append)
    counts = {f[1]: int(f[2]) for line in lines if (f := re.fullmatch(r"(\S+\.py): (\d+)", line))}
    report.write(f"- {sum(counts.values())} device tests in {len(counts)} files")
    if status != 0:
        report.write(f"- Collecting them gave exit status {status}", *excerpt(lines))
    return outcome_of(status), sorted(counts, key=counts.get, reverse=True)


def tests(report, options):
    """A process for each file, since a kernel's fault fails all later calls in its process."""
    collected, files = collect(report, options)
    commands = {path: pytest(options, path) for path in files}
    solitary = {SOLITARY: commands.pop(SOLITARY)} if SOLITARY in commands else {}
    outcomes = report.run_each(commands, options.jobs, counts_in)
    return worst([collected, *outcomes, *report.run_each(solitary, 1, counts_in)])


def sanitizer(report, options):
    beside_nvcc = Path(shutil.which("nvcc") or "nvcc").resolve().parent
    program = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:{beside_nvcc}")
    if not program:
        raise OSError("compute-sanitizer is neither on the PATH nor beside nvcc")
    collected, files = collect(report, options)
    checked = program, "--error-exitcode=1", "--print-limit=10"
    commands = {
        f"{tool} {path}": [*checked, f"--tool={tool}", *pytest(options, path)]
        for tool, names in SANITIZED.items()
        for name in names
        for path in files
        if path.endswith(f"/test_{name}.py") and "/commits/" not in path
    }
    if not commands:
        raise OSError(f"none of the sanitizer's tests matches {options.tests!r}")
    return worst([collected, *report.run_each(commands, options.jobs, counts_in)])


def benchmark(report, options):
    size = ["--size=14"] if options.emulated else []
    command = sys.executable, "-P", "-m", "benchmarks.cuda", "--no-cupy"
    return report.run([*command, *size, options.cases])


STAGES = {stage.__name__: stage for stage in (build, tests, sanitizer, benchmark)}


def run_stage(name, report, options):
    start = time.monotonic()
    report.write("", f"## {name.capitalize()}", "")
    report.allow(60 * options.minutes)
    try:
        outcome = STAGES[name](report, options)
    except subprocess.CalledProcessError as error:
        report.write(f"- {error}", *excerpt(error.stderr.splitlines()))
        outcome = FAILED
    except OSError as error:
        report.write(f"- Cannot run: {error}")
        outcome = FAILED
    report.write("", f"**{name.capitalize()}: {outcome}** in {time.monotonic() - start:.0f} s")
    return outcome


def parse_options():
    parser = argparse.ArgumentParser("gpu-report", description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="stage", help=", ".join(STAGES))
    add("--report", type=Path, default=Path("build/gpu-report.md"), help="(%(default)s)")
    add("--minutes", type=float, default=7.5, help="for each stage but the build (%(default)s)")
    add("--jobs", type=int, default=min(8, len(os.sched_getaffinity(0))), help="tests at a time")
    add("--tests", default="", metavar="EXPRESSION", help="selects tests, like pytest's -k")
    add("--cases", default="", metavar="REGEX", help="selects the benchmark's cases")
    add("--emulated", action="store_true", help="tries the runner itself, without a GPU")
    options = parser.parse_args()
    if unknown := set(options.stages) - STAGES.keys():
        parser.error(f"the stages are {', '.join(STAGES)}, not {', '.join(sorted(unknown))}")
    if missing := [name for name in REQUIRED if not find_spec(name)]:
        parser.error(f"{sys.executable} lacks {', '.join(missing)}; PYTHON= chooses another")
    kind = "emulated" if options.emulated else "gpu"
    options.package = Path("build", f"{kind}-{sys.implementation.cache_tag}")
    return options


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the commands are stopped
    folders = options.package.resolve(), Path("tests").resolve(), Path.cwd()
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    # A warning from a plugin that happens to be installed would fail the tests.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    later = [name for name in STAGES if name != "build" and name in (options.stages or STAGES)]
    options.report.parent.mkdir(parents=True, exist_ok=True)
    with options.report.open("a" if options.stages else "w") as file:
        report = Report(file)
        report.write(time.strftime("# ztensor on a GPU, %Y-%m-%d %H:%M UTC", time.gmtime()))
        outcomes = [run_stage("build", report, options)]
        if outcomes == [PASSED]:
            outcomes += [run_stage(name, report, options) for name in later]
        report.write("")
    print(f"The report is in {options.report}")
    sys.exit(worst(outcomes) != PASSED)


if __name__ == "__main__":
    main()
