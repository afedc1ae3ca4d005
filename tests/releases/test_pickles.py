"""What a release pickled still loads, gives what it gave then, and can be pickled again."""

import base64
import builtins
import gzip
import json
import operator
import pickle

import pytest

import ztensor as zt
from support.isolated import output_of

from . import RELEASES
from .values import decode, differences, encode


def records_of(release):
    with gzip.open(release / "pickles.jsonl.gz", "rt") as lines:
        return [
            pytest.param(record | {"release": release.name}, id=f"{release.name}-{record['name']}")
            for record in map(json.loads, lines)
        ]


# One function had both names in 0.1.0, and its pickle has the second.
FORMER_ALIASES = {"Tensor.flatten": "Tensor.ravel"}

# These round differently since 0.1.0. The gradient of solve uses the factors of a and not those of
# its transpose, and a tall Jacobian is taken in forward mode.
REORDERED = dict.fromkeys(
    ["backward.solve", "program-of-backward.solve", "jacobian-of-value-and-grad"], 1e-14
)


def check(item, record):
    aliases, reordered = (FORMER_ALIASES, REORDERED) if record["release"] == "0.1.0" else ({}, {})
    if "is" in record:
        assert item is operator.attrgetter(aliases.get(record["is"], record["is"]))(zt)
    if "value" in record:
        assert list(differences(encode(item), record["value"])) == []
    for call in record["calls"]:
        args, kwargs = decode(call["args"]), decode(call["kwargs"])
        if "raises" in call:
            with pytest.raises(getattr(builtins, call["raises"])):
                item(*args, **kwargs)
        else:
            result = encode(item(*args, **kwargs))
            rtol = reordered.get(record["name"], record["rtol"])
            assert list(differences(result, call["result"], rtol, record.get("atol", 0))) == []


@pytest.mark.parametrize("record", [record for path in RELEASES for record in records_of(path)])
def test_a_released_pickle(record):
    assert record["pickles"]
    assert record["calls"] or "is" in record or "value" in record
    for text in record["pickles"].values():
        item = pickle.loads(base64.b64decode(text))
        check(item, record)
        check(pickle.loads(pickle.dumps(item)), record)


@pytest.mark.parametrize("module", ["_autodiff.custom", "_autodiff.transforms", "_static.program"])
def test_a_pickle_that_names_a_former_module_may_be_what_imports_ztensor(module):
    records = (case.values[0] for path in RELEASES for case in records_of(path))
    texts = (text for record in records for text in record["pickles"].values())
    text = next(text for text in texts if f"ztensor.{module}".encode() in base64.b64decode(text))
    code = f"import base64, pickle; print(type(pickle.loads(base64.b64decode({text!r}))))"
    assert output_of(code) == f"{type(pickle.loads(base64.b64decode(text)))}\n"
