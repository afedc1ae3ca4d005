import pytest

from stubs import MODULES, path_of, stub_of


@pytest.mark.parametrize("name", MODULES)
def test_the_stub_is_current(name):
    assert path_of(name).read_text() == stub_of(MODULES[name]), "run `make stubs`"
