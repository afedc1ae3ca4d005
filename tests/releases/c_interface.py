"""Records a release's C interface, for the programs tests/c/test_release_*.c."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path


def _declarations(header):
    """C that compiles after a later header only if that keeps this one's binary interface."""
    lines = re.findall(r"^(?!typedef)\w[^;{(\n]*\bzt_\w+\([^;]*;", header, re.MULTILINE)
    for name, value in re.findall(r"\b(ZT_\w+) = (\d+)", header):
        lines.append(f"SAME_VALUE({name}, {value});")
    for body, name in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", header, re.DOTALL):
        lines += [f"struct released_{name} {{{body}}};", f"SAME_SIZE({name});"]
        fields = re.findall(r"(\w+)(?:\[\w+\])?[,;]", body)
        lines += [f"SAME_FIELD({name}, {field});" for field in fields]
    return lines


def _output_of(example, root, library):
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "example"
        include = f"-I{root / 'csrc/include'}"
        subprocess.run(
            ["cc", include, example, library, "-lm", "-pthread", "-o", program], check=True
        )
        return subprocess.run([program], check=True, capture_output=True, text=True).stdout


def record_c_interface(root, library, folder):
    def write(name, lines):
        (folder / name).write_text("".join(f"{line}\n" for line in lines))

    # A quoted include is sought beside its file first. So the client gets the released header, and
    # the example, a folder above it, today's.
    shutil.copytree(root / "csrc/include", folder / "client")
    for path in ("tests/c/check.h", "tests/c/test_api.c"):
        shutil.copyfile(root / path, folder / "client" / Path(path).name)

    example = re.search(r"```c\n(.*?)```", (root / "docs/c-api.md").read_text(), re.DOTALL)[1]
    write("example.c", example.splitlines())
    write("example_output.inc", [json.dumps(_output_of(folder / "example.c", root, library))])

    header = "".join(path.read_text() for path in sorted((root / "csrc/include").rglob("*.h")))
    header = re.sub(r" */\*.*?\*/", "", header, flags=re.DOTALL)
    write("declarations.inc", _declarations(header))
    names = re.findall(r"^(?!typedef).*\b(zt_\w+)\(", header, re.MULTILINE)
    write("functions.inc", [f"FUNCTION({name})" for name in names])
