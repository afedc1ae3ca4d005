"""Fits the model of censored_gamma.py on a Dask cluster, by summing `value_and_grad` over chunks.

The table is sorted by outcome, so the filters that pick out failures and survivors leave most
chunks with none of one or the other. What is empty adds zero to the value and to the gradient.
"""

import functools

import dask
import dask.array as da
import numpy as np
import scipy.optimize
from censored_gamma import RATES, Data, log_likelihood, simulate
from dask.distributed import Client, Future, LocalCluster

import ztensor as zt


def partition(client: Client, data: Data, rows_per_chunk: int = 4000) -> list[Future]:
    """Puts the data on the workers as one table, as if read from files, and filters it there."""
    times, groups, failed = (
        da.from_array(column, chunks=rows_per_chunk)
        for column in (
            np.append(data.failure_times, data.survival_times),
            np.append(data.failure_groups, data.survival_groups),
            np.repeat([True, False], [len(data.failure_times), len(data.survival_times)]),
        )
    )
    columns = times[failed], groups[failed], times[~failed], groups[~failed]
    chunks = zip(*(column.to_delayed() for column in columns), strict=True)
    return client.compute([dask.delayed(Data)(*chunk) for chunk in chunks])


def loss_and_gradient(
    theta: np.ndarray, client: Client, parts: list[Future]
) -> tuple[float, np.ndarray]:
    """Only theta goes out to the workers, and a value and a gradient for each part come back."""
    on_part = functools.partial(zt.value_and_grad(log_likelihood), theta)
    values, gradients = zip(*client.gather(client.map(on_part, parts)), strict=True)
    return theta @ theta / 2 - sum(values), theta - sum(gradients)


def fit(client: Client, parts: list[Future]) -> np.ndarray:
    start = np.zeros(1 + len(RATES))
    return scipy.optimize.minimize(loss_and_gradient, start, (client, parts), jac=True).x


def local_cluster() -> LocalCluster:
    """Dask starts each worker with OMP_NUM_THREADS=1, so ztensor adds no threads to Dask's own."""
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def main() -> None:
    with local_cluster() as cluster, Client(cluster) as client:
        parts = partition(client, simulate())
        for k, part in enumerate(client.gather(parts)):
            print(f"chunk {k}: {len(part[0]):4} failures, {len(part[2]):4} survivors")
        shape, *rates = np.exp(fit(client, parts))
    print(f"shape {shape:.3f}, rates {np.round(rates, 3)}")


if __name__ == "__main__":
    main()
