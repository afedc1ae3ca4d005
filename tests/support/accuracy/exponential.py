import numpy as np
from mpmath import mp

from .sweep import Case, Difference, with_derivative


def exponents(s):
    edges = np.log([s.huge, s.tiny, float(s.info.smallest_normal)])
    halves = np.log(2) * np.array([-1.5, -0.5, 0.5, 1.5])
    wide = s.uniform(2.2 * edges[1], 2.2 * edges[0])
    return s.mix(s.anywhere(), s.uniform(-3, 3), wide, s.around(*edges), s.around(*halves))


def exp(x):
    return mp.exp(max(-10000, min(10000, x)))


def logarithm_arguments(s):
    return s.mix(s.anywhere(), s.positive(), s.uniform(0, 4), s.around(1, 2**0.5, 0.5**0.5))


def log1p_arguments(s):
    return s.mix(s.anywhere(), s.uniform(-1, 3), s.around(-1, 2**0.5 - 1, 0.5**0.5 - 1))


def reciprocal(x):
    return mp.nan if x < 0 else 1 / x if x else mp.inf


def logaddexp(x, y):
    terms = max(x, y), mp.log1p(exp(-abs(x - y)))
    return Difference(sum(terms), max(map(abs, terms)))


def logaddexp_operands(s):
    x, gap = s.uniform(-30, 30), exponents(s)
    return s.mix((x, s.uniform(-30, 30)), (s.anywhere(), s.anywhere()), (s.anywhere(None, 1), gap))


def xlogy_operands(s):
    return s.mix(s.anywhere(), s.uniform(-3, 3), s.uniform(0, 1)), logarithm_arguments(s)


def xlog1py_operands(s):
    return xlogy_operands(s)[0], log1p_arguments(s)


def probabilities(s):
    return s.mix(s.uniform(0, 1), s.positive(None, 1), s.anywhere(), s.around(0.5, 1, 2**0.5 - 1))


def logit(x):
    return mp.log(x) - mp.log(1 - x) if 0 <= x <= 1 else mp.nan


CASES = [
    *with_derivative("exp", exp, exp, exponents, 2),
    *with_derivative("expm1", lambda x: mp.expm1(max(-10000, min(10000, x))), exp, exponents, 2),
    *with_derivative("log", mp.log, reciprocal, logarithm_arguments, 2),
    *with_derivative("log1p", mp.log1p, lambda x: reciprocal(1 + x), log1p_arguments, 2),
    *with_derivative(
        "log2", lambda x: mp.log(x, 2), lambda x: reciprocal(x * mp.ln2), logarithm_arguments, 2
    ),
    *with_derivative("log10", mp.log10, lambda x: reciprocal(x * mp.ln10), logarithm_arguments, 2),
    Case("logaddexp", logaddexp, logaddexp_operands, 4),
    Case("logaddexp", lambda x, y: 1 / (1 + exp(y - x)), logaddexp_operands, 8, 0),
    Case("logaddexp", lambda x, y: 1 / (1 + exp(x - y)), logaddexp_operands, 8, 1),
    Case("xlogy", lambda x, y: x * mp.log(y), xlogy_operands, 4),
    Case("xlogy", lambda x, y: mp.log(y), xlogy_operands, 8, 0),
    Case("xlogy", lambda x, y: x * reciprocal(y), xlogy_operands, 8, 1),
    Case("xlog1py", lambda x, y: x * mp.log1p(y), xlog1py_operands, 4),
    Case("xlog1py", lambda x, y: mp.log1p(y), xlog1py_operands, 8, 0),
    Case("xlog1py", lambda x, y: x * reciprocal(1 + y), xlog1py_operands, 8, 1),
    *with_derivative("logit", logit, lambda x: reciprocal(x * (1 - x)), probabilities, 4),
]
