"""A 20 × 20 KRR grid over 1,000 splits of 271 × 6, beside GridSearchCV and a hand-written SciPy loop."""

import numpy as np
from common import in_process, run_parts, show, timed

LENGTHSCALES, ALPHAS = np.logspace(-1, 1, 20), np.logspace(-6, 1, 20)
CASES = {
    "200 × 5-fold": (False, False),
    "shuffles, 60% training": (True, False),
    "the same, scaled in each fold": (True, True),
}


def problem(case, count):
    from sklearn.model_selection import RepeatedKFold, ShuffleSplit

    random = np.random.default_rng(0)
    X = random.random((271, 6))
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * random.normal(size=271)
    cv = (
        ShuffleSplit(count, train_size=0.6, random_state=0)
        if CASES[case][0]
        else RepeatedKFold(n_repeats=count // 5, random_state=0)
    )
    return X, y, list(cv.split(X))


def ours(case, count, warm=True):
    import jaxprop as jp

    X, y, splits = problem(case, count)
    model = jp.Pipeline(jp.transforms.MinMaxScale(), jp.KernelRidge()) if CASES[case][1] else jp.KernelRidge()
    grid, sweep = {"kernel.lengthscale": LENGTHSCALES, "alpha": ALPHAS}, jp.sweep

    def run():
        result = sweep(model, X, y, cv=splits, grid=grid, progress=False)
        return result.route, result.score("mae")

    first, (route, scores) = timed(run)
    return {"first": first, "warm": timed(run)[0] if warm else None, "route": route, "scores": scores[:5].tolist()}


def grid_search(case, count=5):
    """Seconds a split, and the scores. Centring `y` outside the search spares the peer a wrapper."""
    from joblib import cpu_count
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    X, y, splits = problem(case, 1000)
    model, prefix = KernelRidge(kernel="rbf"), "kernelridge__" * CASES[case][1]
    model = make_pipeline(MinMaxScaler(), model) if CASES[case][1] else model
    grid = {f"{prefix}gamma": 0.5 / LENGTHSCALES**2, f"{prefix}alpha": ALPHAS}

    def search(split):
        found = GridSearchCV(
            model, grid, cv=[split], scoring="neg_mean_absolute_error", n_jobs=cpu_count(), refit=False
        )
        return -found.fit(X, y - y[split[0]].mean()).cv_results_["mean_test_score"].reshape(20, 20).T

    search(splits[0])
    seconds, scores = timed(lambda: [search(split) for split in splits[:count]])
    return seconds / count, np.array(scores)


def _by_eigh(X, y, splits, scaled):
    from scipy import linalg
    from scipy.spatial.distance import cdist

    for train, test in splits:
        Z = (X - X[train].min(0)) / np.ptp(X[train], axis=0) if scaled else X
        within, across = (cdist(Z[rows], Z[train], "sqeuclidean") for rows in (train, test))
        centred = y - y[train].mean()
        for scale in LENGTHSCALES:
            values, vectors = linalg.eigh(
                np.exp(-0.5 / scale**2 * within), driver="evd", check_finite=False, overwrite_a=True
            )
            weights = vectors @ ((centred[train] @ vectors)[:, None] / (values[:, None] + ALPHAS))
            np.abs(np.exp(-0.5 / scale**2 * across) @ weights - centred[test, None]).mean(axis=0)


def scipy_loop(case, each=20):
    from joblib import Parallel, cpu_count, delayed

    X, y, splits = problem(case, 1000)
    jobs = [
        delayed(_by_eigh)(X, y, splits[start * each : (start + 1) * each], CASES[case][1])
        for start in range(cpu_count())
    ]
    return min(timed(lambda: Parallel(cpu_count())(jobs))[0] for _ in range(2)) / (each * cpu_count())


def speed():
    rows = []
    for case in CASES:
        found, memory = in_process(__file__, "ours", case, 1000)
        (peer, scores), loop = grid_search(case), scipy_loop(case)
        rows.append({
            "Splits": case, "Route": found["route"], "First call, s": found["first"], "Warm, s": found["warm"],
            "Peak GB": memory,
            "GridSearchCV, s": 1000 * peer, "Ratio": 1000 * peer / found["first"], "SciPy loop, s": 1000 * loop,
            "Ratio to it": 1000 * loop / found["first"],
            "Largest relative gap": np.abs(found["scores"] / scores - 1).max(),
        })  # fmt: skip
    show("1,000 splits × 400 settings. Peers are timed on a subset; ratios count compilation.", rows)


def ten_times():
    found, memory = in_process(__file__, "ours", "200 × 5-fold", 10_000, False)
    show("10,000 splits", [{"Seconds": found["first"], "Peak GB": memory}])


if __name__ == "__main__":
    run_parts(speed=speed, ten_times=ten_times)
