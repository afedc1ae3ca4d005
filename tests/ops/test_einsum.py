"""einsum, and the cross and outer products."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ztensor as zt
from support import assert_same
from support.tracing import as_program, eagerly, exact, vague


@st.composite
def contractions(draw):
    """Subscripts, with operands of small whole numbers, whose sums are exact in any order."""
    lengths = {label: draw(st.sampled_from([2, 3, 2, 3, 1, 0])) for label in "ijkB"}
    rng, terms, operands = np.random.default_rng(0), [], []
    for _ in range(draw(st.integers(1, 5))):
        term = draw(st.text("ijkB", max_size=3))
        own = {label: draw(st.sampled_from([n, n, n, 1])) for label, n in lengths.items()}
        shape = [own[label] for label in term]
        if unnamed := draw(st.sampled_from([None, None, (2,), (3, 1), (1, 2)])):
            k = draw(st.integers(0, len(term)))
            term, shape[k:k] = f"{term[:k]}...{term[k:]}", unnamed
        terms.append(term)
        operands.append(rng.integers(-3, 4, shape).astype(float))
    subscripts = ",".join(terms)
    if draw(st.booleans()):
        labels = draw(st.permutations([*sorted(set(subscripts) - set(",.")), "..."]))
        subscripts += "->" + "".join(k for k in labels if k == "..." or draw(st.booleans()))
    return subscripts, operands


@given(contractions())
def test_any_contraction_is_numpys_eagerly_and_with_unknown_lengths(contraction):
    subscripts, operands = contraction
    want = np.einsum(subscripts, *operands)

    def f(*xs):
        return zt.einsum(subscripts, *xs)

    for got in (f(*operands), as_program(f)(*operands)):
        np.testing.assert_array_equal(got, want, strict=True)


def test_the_forms_of_a_call(rng):
    a, b = rng.integers(-9, 9, (2, 3, 3)).astype(float)
    for got in [
        zt.einsum(" ij , jk -> ik", a, b.tolist()),
        zt.einsum(a, b, subscripts="ij,jk"),
        zt.einsum(a, [0, 30], b, [30, 51]),
        zt.einsum(a, [..., 1], b, [1, 2], [..., 2], optimize="greedy"),
    ]:
        np.testing.assert_array_equal(got, a @ b)
    da, db = zt.backward.einsum(np.eye(3), "ij,jk", a, b)
    np.testing.assert_array_equal([da, db], [b.T, a.T])
    np.testing.assert_array_equal(zt.backward.einsum(np.eye(3), "ij,jk", a, b, wrt=1), a.T)
    assert_same(zt.backward.einsum(2.0, "ii", a), 2 * np.eye(3))


@pytest.mark.parametrize("spec_of", [exact, vague])
def test_a_chain_is_contracted_from_its_narrow_end(spec_of):
    def largest_product(subscripts, *shapes):
        operands = [np.ones(shape) for shape in shapes]
        program = zt.program(lambda *xs: zt.einsum(subscripts, *xs), *map(spec_of, operands))
        products = [node for node in program._graph.nodes if node.op is zt.matmul]
        assert len(products) == 2
        return max(sum(n != 1 for n in node.result.shape) for node in products)

    assert largest_product("ij,jk,k", (9, 9), (9, 9), (9,)) == 1
    assert largest_product("jk,kl,j", (9, 9), (9, 9), (9,)) == 1


def test_operands_are_promoted_before_any_is_summed():
    assert_same(zt.einsum("i,->", np.int8([100, 100]), 0.5), np.float64(100))
    assert_same(zt.einsum("i,j->", np.float16([6e4, 6e4]), np.float16([0.25])), np.float16(3e4))


@pytest.mark.parametrize("mode", [eagerly, as_program])
def test_an_empty_sum_is_zero_beside_an_infinity(mode):
    wild = np.array([np.inf, np.nan])
    assert_same(mode(lambda *xs: zt.einsum("i,j->j", *xs))(np.empty(0), wild), np.zeros(2))
    chain = mode(lambda *xs: zt.einsum("i,ij,j", *xs, optimize=["einsum_path", (0, 1), (0, 1)]))
    assert_same(chain(np.empty(0), np.empty((0, 2)), wild), np.float64(0))


def test_a_dtype_keeps_small_integers_from_wrapping():
    x = np.int8([100, 100])
    assert_same(zt.einsum("i,i", x, x, dtype="int32"), np.int32(20000))


@pytest.mark.parametrize("path", [[(0, 1)], [(0, 3), (0, 1)], [(0, 0), (0, 1)], [(), (0, 1, 2)]])
def test_a_path_must_use_each_operand_once(path):
    with pytest.raises(ValueError, match=r"^einsum: the path"):
        zt.einsum("i,i,i", [1], [2], [3], optimize=["einsum_path", *path])


def test_the_result_is_new_but_numpys_function_keeps_its_view():
    x = np.zeros((2, 2))
    assert not np.shares_memory(zt.einsum("ij->ji", x), x)
    t = zt.tensor(x)
    np.einsum("ij->ji", t)[0, 1] = 5
    zt.matrix_transpose(t)[1, 0] = 7
    assert t.tolist() == [[0, 7], [5, 0]]
    with pytest.raises(ValueError, match="read-only"):
        np.einsum("ii->i", t)[0] = 1
    assert np.shares_memory(zt.matrix_transpose(x), x)


@pytest.mark.parametrize(
    ("subscripts", "shapes", "message"),
    [
        ("ij,jk", [(2, 3)], "is for 2 operands, not 1"),
        ("ij", [(2,)], "does not fit operand 0"),
        ("i", [(2, 2)], "does not fit operand 0"),
        ("i1", [(2, 2)], "must be made of letters"),
        ("...i...", [(2, 2)], "at most one"),
        ("...i->i", [(2, 2)], "needs a '...'"),
        ("i->ii", [(2,)], "is repeated"),
        ("i->j", [(2,)], "is in no operand"),
        ("ii", [(2, 1)], "needs equal lengths"),
        ("i,i", [(0,), (3,)], "'i' has the lengths 0 and 3"),
        ("...,...", [(2,), (3,)], "has the lengths 2 and 3"),
    ],
)
def test_bad_subscripts(subscripts, shapes, message):
    with pytest.raises(ValueError, match=f"^einsum: .*{message}"):
        zt.einsum(subscripts, *map(np.ones, shapes))


@pytest.mark.parametrize(
    ("f", "shapes"),
    [
        (lambda a, b: zt.einsum("ij,ij", a, b), [(2, 3), (3, 2)]),
        (lambda a: zt.einsum("ii", a), [(2, 3)]),
        (zt.linalg.cross, [(4,), (4,)]),
    ],
)
def test_a_program_checks_the_lengths_that_were_unknown(f, shapes):
    with pytest.raises(ValueError, match=r"broadcast|length"):
        as_program(f)(*map(np.ones, shapes))


def test_a_cross_product_of_float32_neither_overflows_nor_cancels():
    a, b = np.float32([2**70, 2**70, 0]), np.float32([2**70, 2**70 + 2**47, 0])
    assert_same(zt.linalg.cross(a, b), np.float32([0, 0, 2**117]))


def test_outer_takes_only_vectors():
    with pytest.raises(ValueError, match=r"^outer: shapes \(2, 2\) and \(2,\)"):
        zt.linalg.outer(np.eye(2), [1, 2])
