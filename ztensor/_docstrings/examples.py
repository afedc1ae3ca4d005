"""Examples for the ops' docstrings, by module and name. The tests run them."""

EXAMPLES = {
    "ztensor": {
        "ldexp": """
>>> zt.ldexp([1e-300, 3.0], [1100, 0.5])
array([1.35829853e+31, 4.24264069e+00])
>>> zt.ldexp(np.ones((1, 3)), np.ones((0, 3))).shape
(0, 3)
""",
        "logaddexp": """
>>> zt.logaddexp([-1000.0, 1000.0], [-1000.0, 1000.0])
array([-999.30685282, 1000.69314718])
""",
        "xlogy": """
>>> zt.xlogy([0.0, 2.0], [0.0, np.e])
array([0., 2.])
""",
        "hypot": """
>>> zt.hypot([3.0, 3e300], [4.0, 4e300])
array([5.e+000, 5.e+300])
""",
        "pow": """
>>> zt.pow([2, 3], 2), zt.pow([4, 9], 0.5)
(array([4, 9]), array([2., 3.]))
""",
        "round": """
>>> zt.round([0.5, 1.5, 2.5]), zt.round([1234, 1250], -2)
(array([0., 2., 2.]), array([1200, 1200]))
""",
        "remainder": """
>>> zt.remainder([7, -7], 3), zt.remainder([7, -7], -3)
(array([1, 2]), array([-2, -1]))
""",
        "clip": """
>>> zt.clip([-2.0, 0.5, 2.0], min=0.0)
array([0. , 0.5, 2. ])
""",
        "where": """
>>> zt.where([True, False], [1.0, 2.0], 0.0)
array([1., 0.])
""",
        "astype": """
>>> zt.astype([1.9, -1.9, np.nan], "int32")
array([ 1, -1,  0], dtype=int32)
""",
        "relu": """
>>> zt.relu([-1.0, 2.0, np.nan])
array([ 0.,  2., nan])
""",
        "leaky_relu": """
>>> zt.leaky_relu([-2.0, 3.0], negative_slope=0.1)
array([-0.2,  3. ])
""",
        "silu": """
>>> zt.silu([-np.inf, 0.0, 1.0])
array([-0.        ,  0.        ,  0.73105858])
""",
        "gelu": """
>>> zt.gelu([-1.0, 1.0]), zt.gelu([-1.0, 1.0], approximate=True)
(array([-0.15865525,  0.84134475]), array([-0.15880801,  0.84119199]))
""",
        "softplus": """
>>> zt.softplus([-700.0, 0.0, 700.0])
array([9.85967654e-305, 6.93147181e-001, 7.00000000e+002])
""",
        "tanhshrink": """
>>> zt.tanhshrink([3e-10])  # x - np.tanh(x) is 0
array([9.e-30])
""",
        "polygamma": """
>>> zt.polygamma([1.0, 0.5], 1) / np.pi**2
array([0.16666667, 0.5       ])
""",
        "gammaincc": """
>>> zt.gammaincc(2.0, [0.0, 1.0, np.inf])
array([1.        , 0.73575888, 0.        ])
""",
        "log_gammainc": """
>>> zt.gammainc(500.0, [1.0]), zt.log_gammainc(500.0, [1.0])
(array([0.]), array([-2612.32846047]))
""",
        "log_gammaincc": """
>>> zt.gammaincc(2.5, [800.0]), zt.log_gammaincc(2.5, [800.0])
(array([0.]), array([-790.25589087]))
""",
        "sum": """
>>> zt.sum(np.ones((2, 0)), axis=1)
array([0., 0.])
""",
        "mean": """
>>> zt.mean(np.ones((2, 0)), axis=1), zt.mean(np.ones((2, 0)), axis=1, empty=0.0)
(array([nan, nan]), array([0., 0.]))
""",
        "var": """
>>> zt.var([[1.0, 2.0, 3.0]], axis=1, correction=1)
array([1.])
""",
        "max": """
>>> zt.max([[-5.0, -3.0]], axis=1, empty=0.0), zt.max(np.ones((1, 0)), axis=1, empty=0.0)
(array([-3.]), array([0.]))
""",
        "argmax": """
>>> zt.argmax(np.ones((2, 0)), axis=1, empty=-1)
array([-1, -1])
""",
        "logsumexp": """
>>> zt.logsumexp([[1000.0, 1000.0]], axis=1), zt.logsumexp(np.ones((1, 0)), axis=1)
(array([1000.69314718]), array([-inf]))
""",
        "softmax": """
>>> zt.softmax([1000.0, 1000.0, -np.inf])
array([0.5, 0.5, 0. ])
""",
        "cumulative_sum": """
>>> zt.cumulative_sum([1, 2, 3], include_initial=True)
array([0, 1, 3, 6])
""",
        "segment_sum": """
>>> zt.segment_sum([1.0, 2.0, 4.0], ids=[2, 0, 2], num_segments=4)
array([2., 0., 5., 0.])
""",
        "segment_mean": """
>>> zt.segment_mean([1.0, 2.0, 4.0], [2, 0, 2], 3, empty=0.0)
array([2. , 0. , 2.5])
""",
        "segment_max": """
>>> zt.segment_max([1.0, 2.0, 4.0], [2, 0, 2], 3)
array([  2., -inf,   4.])
""",
        "unstack": """
>>> zt.unstack(np.ones((2, 0))), zt.unstack(np.ones((2, 0)), axis=1)
([array([], dtype=float64), array([], dtype=float64)], [])
""",
        "concat": """
>>> zt.concat([[1, 2], np.empty(0), [3]])
array([1., 2., 3.])
""",
        "take": """
>>> zt.take([10, 20, 30], [-1, 0, 0])
array([30, 10, 10])
""",
        "take_along_axis": """
>>> zt.take_along_axis([[10, 20], [30, 40]], [[1], [0]]).tolist()
[[20], [30]]
""",
        "nonzero": """
>>> zt.nonzero([[0, 7], [8, 0]])
(array([0, 1]), array([1, 0]))
""",
        "roll": """
>>> zt.roll([1, 2, 3], 1)
array([3, 1, 2])
""",
        "arange": """
>>> zt.arange(0, 1, 0.25), zt.arange(3, 0)
(array([0.  , 0.25, 0.5 , 0.75]), array([], dtype=int64))
""",
        "matmul": """
>>> zt.matmul(np.ones((2, 0)), np.ones(0))
array([0., 0.])
""",
        "tensordot": """
>>> zt.tensordot(np.ones((2, 3, 4)), np.ones((4, 5, 3)), axes=([1, 2], [2, 0])).shape
(2, 5)
""",
        "matrix_power": """
>>> zt.matrix_power([[1, 1], [1, 0]], [10, 90])[:, 0, 1]  # Fibonacci numbers
array([                 55, 2880067194370816120])
>>> zt.matrix_power(np.ones((5, 0, 0)), -3).shape
(5, 0, 0)
""",
    },
    "ztensor.linalg": {
        "inv": """
>>> zt.linalg.inv([[[2.0]], [[0.0]]], singular="nan").ravel()
array([0.5, nan])
""",
        "solve": """
>>> zt.linalg.solve([[2.0, 1.0], [1.0, 3.0]], [4.0, 7.0])
array([1., 2.])
""",
        "det": """
>>> zt.linalg.det(np.ones((2, 0, 0)))
array([1., 1.])
""",
        "cholesky": """
>>> zt.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]).tolist()
[[2.0, 0.0], [1.0, 3.0]]
""",
    },
    "ztensor.backward": {
        "multiply": """
>>> zt.backward.multiply(1.0, [2.0, 3.0], 10)
(array([10., 10.]), None)
>>> zt.backward.multiply(1.0, np.ones(1), np.ones(0), wrt=0)
array([0.])
""",
        "tanh": """
>>> zt.backward.tanh(1.0, [10.0, 100.0])  # 1 - tanh(x)**2 has half the digits, then none
array([8.24461446e-09, 5.53558611e-87])
""",
        "sqrt": """
>>> zt.backward.sqrt([1.0, 0.0], [0.0, 0.0])  # a zero dout wins over an infinite slope
array([inf,  0.])
""",
        "gammaincc": """
>>> zt.backward.gammaincc(1.0, [2.0], [1.0])
(array([0.27619605]), array([-0.36787944]))
""",
        "max": """
>>> zt.backward.max(1.0, [3.0, 1.0, 3.0])
array([0.5, 0. , 0.5])
""",
        "take": """
>>> zt.backward.take([1.0, 2.0, 4.0], np.zeros(3), [0, 2, 0])
array([5., 0., 2.])
""",
        "det": """
>>> zt.backward.det(1.0, [[1.0, 2.0], [2.0, 4.0]]).tolist()
[[4.0, -2.0], [-2.0, 1.0]]
""",
    },
}
