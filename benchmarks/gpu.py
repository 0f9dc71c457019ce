"""On a machine with a GPU: agreement with the CPU, and speed beside scikit-learn, GPyTorch and BoTorch."""

import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import krr_sweep
import numpy as np
import peers
from common import in_process, run_parts, show, timed

import jaxprop as jp


def gp_problem(rows=271):
    random = np.random.default_rng(0)
    X = random.random((rows, 6))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * random.normal(size=rows)


def scores(platform):
    jax.config.update("jax_platforms", platform)
    X, y = gp_problem()
    models = {
        "gp": jp.GaussianProcess(),
        "krr": jp.KernelRidge(),
        "svr": jp.SVR(),
        "lasso": jp.Lasso(0.01),
        "knn": jp.NearestNeighbours(),
        "mlp": jp.MLP(alpha=0.1),
    }
    return {name: jp.sweep(model, X, y, progress=False).score("mae").mean() for name, model in models.items()}


def agreement():
    cpu, gpu = (in_process(__file__, "scores", platform)[0] for platform in ("cpu", "cuda"))
    show(
        "Relative gap between the GPU's and the CPU's mean MAE",
        [{name: abs(gpu[name] / cpu[name] - 1) for name in cpu}],
    )


def krr():
    for case in krr_sweep.CASES:
        count = 1000 if krr_sweep.CASES[case][0] else 5000
        found, (peer, expected) = krr_sweep.ours(case, count), krr_sweep.grid_search(case)
        ours = {"Route": found["route"], "First call, s": found["first"], "Warm, s": found["warm"]}
        peers.compare(
            f"KRR, {count} splits × 400: {case}",
            ours,
            {"GridSearchCV": count * peer},
            gap=np.abs(found["scores"] / expected - 1).max(),
        )


def gp_folds():
    """100 splits, each with its own length scale for every input."""
    import torch
    from botorch.cross_validation import CVFolds, batch_cross_validation
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    X, y = gp_problem(270)
    splits = jp.splits.KFold(5, 20).make(270)
    ours, result = peers.twice(
        lambda: jp.sweep(jp.GaussianProcess(jp.kernels.RBF(np.ones(6))), X, y, cv=splits, progress=False)
    )
    train, test = (np.array(part) for part in zip(*splits, strict=True))
    folds = CVFolds(*(torch.tensor(part, device="cuda") for part in (X[train], X[test], y[train, None], y[test, None])))

    def botorch():
        return (
            batch_cross_validation(SingleTaskGP, ExactMarginalLogLikelihood, folds).posterior.mean.cpu().numpy()[..., 0]
        )

    botorch()
    seconds, predicted = timed(botorch)
    errors = {"MAE": result.score("mae").mean(), "its MAE": np.abs(predicted - y[test]).mean()}
    peers.compare("GP fits across 100 folds", ours, {"BoTorch on GPyTorch": seconds}, **errors)


if __name__ == "__main__":
    run_parts(
        agreement=agreement,
        krr=krr,
        gp_folds=gp_folds,
        lasso=lambda: peers.lasso_bootstrap(["scikit-learn"]),
        networks=peers.networks,
    )
