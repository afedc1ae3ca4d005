"""A later version may add names and optional parameters, and change nothing else."""

import json

import pytest

from . import RELEASES
from .signatures import breaking_changes, describe, public_interface


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_released_interface_is_kept(release):
    released, today = json.loads((release / "signatures.json").read_text()), public_interface()
    assert sorted(released.keys() - today.keys()) == []
    changes = [
        f"{name}: {change}"
        for name, description in released.items()
        for change in breaking_changes(description, today[name])
    ]
    assert changes == []


def test_every_release_is_among_those_tested():
    assert {"0.1.0", "0.2.0"} <= {release.name for release in RELEASES}


@pytest.mark.parametrize(
    ("later", "changes"),
    [
        (lambda x, /, n, axis=0, *, out=None: 0, []),
        (lambda x, /, n, axis=0, b=None, *, where=True, out=None: 0, []),
        (lambda x, n=1, axis=0, out=None: 0, []),
        (lambda x, /, n, axis=0: 0, ["out is gone"]),
        (lambda x, /, n, dim=0, *, out=None: 0, ["axis is gone"]),
        (lambda x, /, n, b=None, axis=0, *, out=None: 0, ["axis has moved"]),
        (lambda x, /, n, axis=-1, *, out=None: 0, ["the default of axis is no longer 0"]),
        (lambda x, /, n, *, axis=0, out=None: 0, ["axis is now keyword_only"]),
        (lambda x, n, /, axis=0, *, out=None: 0, ["n is now positional_only"]),
        (lambda x, /, n, axis=0, *, b, out=None: 0, ["b is new and required"]),
    ],
)
def test_which_changes_break_a_caller(later, changes):
    released = describe(lambda x, /, n, axis=0, *, out=None: 0)
    assert list(breaking_changes(released, describe(later))) == changes
