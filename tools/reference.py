"""Writes docs/reference.md from the docstrings. test_docstrings.py keeps it current."""

import inspect
import re
import textwrap
from pathlib import Path

import ztensor as zt

DOCS = Path(__file__).parents[1] / "docs"
PATH = DOCS / "reference.md"

HEADER = """\
# Reference

`make stubs` generates this page from the docstrings. `help(zt.<name>)` adds examples, and
[Ops](ops.md) has the rules that all ops share.

The ops in the tables are elementwise. Their operands broadcast, an empty one gives an empty result,
and they take `out=`. Those marked † make float64 of integers and bool.

An op's gradient kernel is `zt.backward.<op>(dout, ..., wrt=None)`. Its formula defines the result,
which is then summed over the axes along which the operand was broadcast. It is not the method: a
kernel stays accurate where the formula would cancel or overflow.
"""


def public_items(module=zt, prefix=""):
    """Everything in `__all__`, and in that of each module in it, by its name after "zt."."""
    items = {}
    for name in [*module.__all__, "nn"] if module is zt else module.__all__:
        item = items[prefix + name] = getattr(module, name)
        if inspect.ismodule(item):
            items |= public_items(item, f"{prefix}{name}.")
    return items


def is_op(item):
    return hasattr(item, "_record")


def families():
    """The names under each heading: the ops as the manual's tables group them, then the rest."""
    rows = re.findall(
        r"^\| ([\w ]+) \| ((?:In )?`.*`) \|$", (DOCS / "ops.md").read_text(), re.MULTILINE
    )
    found = {}
    for family, cell in rows:
        groups = re.findall(r"(?:[Ii]n `zt\.(\w+)`: )?`([^`]*)`", cell)
        found[family] = [
            f"{module}.{name}".lstrip(".") for module, names in groups for name in names.split()
        ]
    rows = re.findall(r"^\| ([\w ]+) \| `([\w ]+)` \|$", (DOCS / "nn.md").read_text(), re.MULTILINE)
    for family, names in rows:
        found[f"zt.nn: {family.lower()}"] = [f"nn.{name}" for name in names.split()]
    listed = {name for names in found.values() for name in names}
    for name, item in sorted(public_items().items()):
        if name not in listed and not name.startswith("backward.") and not inspect.ismodule(item):
            heading = "Other ops" if is_op(item) else "Everything else"
            found.setdefault(heading, []).append(name)
    return found


def call_of(name, item):
    """Without annotations, whose spelling depends on the versions of Python and NumPy."""
    if inspect.isclass(item) and "__init__" not in vars(item):
        return name
    signature = inspect.signature(item)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    parameters = [p for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(parameters)}"


def members_of(cls):
    for name, member in inspect.getmembers(cls):
        is_ours = (
            isinstance(member, property)
            or inspect.isfunction(member)
            or member in (zt.Tensor.shape, zt.Tensor.dtype)
        )
        if is_ours and not name.startswith("_"):
            yield name, member


def prose_of(item):
    """The docstring's paragraphs, without its examples."""
    return [part for part in inspect.getdoc(item).split("\n\n") if not part.startswith(">>>")]


def gradient_of(item, items):
    """The formulas and the remarks that are particular to an op's gradient kernel."""
    kernel = items.get(f"backward.{item.__name__}") if is_op(item) else None
    particulars = prose_of(kernel)[2:] if kernel else []
    formulas = [line.strip() for part in particulars if part[0] == " " for line in part.split("\n")]
    return formulas, [part for part in particulars if part[0] != " "]


def row(name, items):
    item = items[name]
    if item.__name__ != name:
        return f"| `{name}` | another name for `{item.__name__}` | |"
    call = call_of(name, item).replace(", *, out=None", "").replace(", /", "")
    mark = " †" if "become float64" in item.__doc__ else ""
    formulas, remarks = gradient_of(item, items)
    value = prose_of(item)[0].removeprefix("Elementwise: ").removesuffix(".")
    value, *remarks = (re.sub(r"([*|<~])", r"\\\1", text) for text in (value, *remarks))
    gradient = "<br>".join([*(f"`{formula}`" for formula in formulas), *remarks])
    return f"| `{call}`{mark} | {value} | {gradient} |"


def lines_on_members(cls):
    lines, borrowed = [], []
    for name, member in members_of(cls):
        if member.__doc__.endswith(", as a method."):
            borrowed.append(f".{name}")
        else:
            head = call_of(f".{name}", member) if inspect.isfunction(member) else f".{name}"
            lines.append(f"{head}: {prose_of(member)[0]}")
    if borrowed:
        lines.append(f"{' '.join(borrowed)}: The functions of those names, as methods.")
    return [textwrap.fill(line, 96, subsequent_indent="    ") for line in lines]


def entry(name, items):
    item = items[name]
    lines = prose_of(item)
    formulas, remarks = gradient_of(item, items)
    if formulas or remarks:
        lines.append("Gradient: " + "\n".join(filter(None, ["; ".join(formulas), *remarks])))
    lines += lines_on_members(item) if inspect.isclass(item) else []
    head = name if item in (zt.Tensor, zt.Program) else call_of(name, item)
    return f"zt.{head}\n" + textwrap.indent("\n".join(lines), "    ")


def page():
    items, parts = public_items(), [HEADER]
    for family, names in families().items():
        tabled = [name for name in names if items[name].__doc__.startswith("Elementwise: ")]
        rows = "".join(row(name, items) + "\n" for name in tabled)
        entries = "\n\n".join(entry(name, items) for name in names if name not in tabled)
        parts.append(f"## {family}\n")
        if rows:
            parts.append(f"| Op | Value | Gradient |\n|---|---|---|\n{rows}")
        if entries:
            parts.append(f"```text\n{entries}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(page())
