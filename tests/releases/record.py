"""Records the ztensor that Python imports, in a new folder named after its version.

In a checkout of the release, after `make build lib`:

    PYTHONPATH=tests .venv/bin/python -m releases.record

The Python tests find the folder by themselves. For its C files, copy those of an earlier release,
tests/c/test_release_*.c.
Never record a release again from later code: the folder is what that code is held to.
"""

import argparse
import base64
import gzip
import json
import pickle
from pathlib import Path

import ztensor as zt

from . import HOME
from .c_interface import record_c_interface
from .samples import samples
from .signatures import public_interface
from .values import decode, encode

# The oldest that takes a Program, which names methods in another way, and Python's two defaults.
PROTOCOLS = (2, 4, 5)


def _outcome(item, case, is_refused):
    """The arguments are decoded first, so that the call is the one that the test will make."""
    stored = {"args": encode(case[0]), "kwargs": encode(case[1])}
    args, kwargs = decode(stored["args"]), decode(stored["kwargs"])
    if not is_refused:
        return stored | {"result": encode(item(*args, **kwargs))}
    try:
        item(*args, **kwargs)
    except (IndexError, TypeError, ValueError) as error:
        return stored | {"raises": type(error).__name__}
    raise AssertionError(f"{item!r} did not refuse {case}")


def _record_of(sample):
    item = sample.item
    record = {"name": sample.name, "rtol": sample.rtol, "atol": sample.atol}
    # The Programs of single ops are many, and differ from the others only in their steps.
    protocols = PROTOCOLS[-1:] if sample.name.startswith("program-of-") else PROTOCOLS
    record["pickles"] = {n: base64.b64encode(pickle.dumps(item, n)).decode() for n in protocols}
    if sample.public_name:
        record["is"] = sample.public_name
    elif isinstance(item, zt.Program) or not callable(item):
        record["value"] = encode(item)
    record["calls"] = [_outcome(item, case, False) for case in sample.calls]
    record["calls"] += [_outcome(item, case, True) for case in sample.refusals]
    return record


def main():
    root = Path(zt.__file__).parents[1]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--library", type=Path, default=root / "build/lib/libztensor.a")
    library, folder = parser.parse_args().library, HOME / zt.__version__
    if folder.exists():
        parser.error(f"{zt.__version__} has been recorded already")

    records = "".join(f"{json.dumps(_record_of(sample))}\n" for sample in samples())
    entries = (f"{json.dumps(name)}: {json.dumps(x)}" for name, x in public_interface().items())
    folder.mkdir()
    record_c_interface(root, library, folder)
    (folder / "pickles.jsonl.gz").write_bytes(gzip.compress(records.encode(), mtime=0))
    (folder / "signatures.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
    print(f"recorded {root} in {folder}")


if __name__ == "__main__":
    main()
