import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from distributed import Client, LocalCluster

import jaxprop as jp


class KillsAWorker:
    """A client's executor that kills one worker process once a few chunks are done."""

    def __init__(self, client):
        self.inner, self.victim = client.get_executor(pure=False), next(iter(client.run(os.getpid).values()))
        self.submitted = 0

    def submit(self, function, item):
        future = self.inner.submit(function, item)
        self.submitted += 1
        if self.submitted == 12:
            future.result()
        if self.submitted == 30:
            os.kill(self.victim, signal.SIGKILL)
        return future


def test_a_cluster_gives_the_local_results_even_if_a_worker_dies(problem):
    X, y, _ = problem
    options = {
        "cv": jp.splits.KFold(5, 4),
        "grid": {"kernel.lengthscale": [0.5, 1, 2], "alpha": [0.01, 0.1]},
        "route": "path",
        "memory": 2000,
    }
    local = jp.sweep(jp.KernelRidge(), X, y, **options).score("mae")
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(jp.sweep(jp.KernelRidge(), X, y, executor=pool, **options).score("mae"), local)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        there, here = (
            jp.bootstrap_lasso(X, y, 0.01, repeats=20, executor=executor).draws for executor in (client, None)
        )
        np.testing.assert_allclose(there, here, rtol=1e-12)
        killer = KillsAWorker(client)
        np.testing.assert_allclose(
            jp.sweep(jp.KernelRidge(), X, y, executor=killer, **options).score("mae"), local, rtol=1e-12
        )
        assert killer.submitted > 30 and killer.victim not in client.run(os.getpid).values()
