"""A real dask.distributed cluster of two worker processes, on loopback."""

import censored_gamma
import censored_gamma_on_dask as example
import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client

import ztensor as zt
from ztensor.testing import assert_close


@pytest.fixture(scope="module")
def client():
    with example.local_cluster() as cluster, Client(cluster) as client:
        yield client


def test_ops_run_on_chunks_that_a_filter_has_emptied(client):
    x = np.linspace(-5, 5, 1000, dtype="float32")
    lazy = da.from_array(x, chunks=100)

    def formula(x):
        kept = x[zt.greater(x, 3.5)]
        return zt.backward.elu(zt.log_gammaincc(2.5, kept), zt.negative(kept), alpha=0.3)

    result = formula(lazy)
    chunks = client.gather(client.compute(list(result.to_delayed())))
    assert [(len(chunk), chunk.dtype) for chunk in chunks] == [
        (length, "float32") for length in [0] * 8 + [50, 100]
    ]
    assert_close(result.compute(), formula(x))
    assert_close(formula(lazy[:500]).compute(), np.empty(0, "float32"))


def test_reductions_work_chunk_by_chunk(client):
    x = np.linspace(-5, 5, 1000)
    lazy = da.from_array(x, chunks=100)
    totals = lazy[lazy > 3.5].map_blocks(zt.logsumexp, keepdims=True, chunks=(1,)).compute()
    assert totals[:8].tolist() == [-np.inf] * 8
    assert_close(zt.logsumexp(totals), zt.logsumexp(x[x > 3.5]), rtol=1e-15)


def test_ops_tensors_and_errors_cross_between_processes(client):
    assert client.submit(lambda op: op, zt.backward.det).result() is zt.backward.det
    assert_close(client.submit(zt.square, zt.tensor([3.0])).result(), np.array([9.0]))
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        client.submit(zt.linalg.inv, np.zeros((2, 2))).result()


def test_workers_start_no_threads_of_ours(client):
    assert list(client.run(zt.get_num_threads).values()) == [1, 1]


def test_the_fit_over_partitions_is_the_fit_in_memory(client):
    data = censored_gamma.simulate(rows=8000)
    parts = example.partition(client, data, rows_per_chunk=1500)
    sizes = np.array([list(map(len, part)) for part in client.gather(parts)])
    assert sizes.min(axis=0).tolist() == [0] * 4

    theta = np.linspace(-0.3, 0.8, 5)
    want = zt.value_and_grad(censored_gamma.loss)(theta, data)
    assert_close(example.loss_and_gradient(theta, client, parts), want, rtol=1e-13)
    assert_close(example.fit(client, parts), censored_gamma.fit(data)[0], atol=1e-6)
