"""The three papers' heavy steps, beside scikit-learn and celer on all cores."""

import warnings

import numpy as np
from common import run_parts, show, timed
from joblib import Parallel, cpu_count, delayed
from sklearn import gaussian_process, linear_model, neural_network, svm

import jaxprop as jp


def on_all_cores(function, items):
    """Seconds and results, with the workers already started."""

    def batch(part):
        warnings.simplefilter("ignore")
        return [function(item) for item in part]

    size = -(-len(items) // (4 * cpu_count()))
    Parallel(cpu_count())(delayed(batch)(items[:1]) for _ in range(cpu_count()))
    seconds, found = timed(
        lambda: Parallel(cpu_count())(delayed(batch)(items[i : i + size]) for i in range(0, len(items), size))
    )
    return seconds, [result for part in found for result in part]


def twice(function):
    first, result = timed(function)
    return {"First call, s": first, "Warm, s": timed(function)[0]}, result


def compare(title, ours, peers, **checks):
    ratios = {
        f"{name}: {label}": value
        for name, s in peers.items()
        for label, value in (("s", s), ("ratio", s / ours["Warm, s"]))
    }
    show(title, [ours | ratios | checks])


def lasso_landscape():
    random = np.random.default_rng(0)
    X = random.random((271, 6))
    y, alphas = X @ random.normal(size=6) + 0.1 * random.normal(size=271), np.logspace(-1, -5, 50)
    splits = jp.splits.Shuffle(5000, 0.4).make(271)

    def path(split):
        train, test = split
        centred, target = X - X[train].mean(0), y - y[train].mean()
        return np.abs(
            centred[test] @ linear_model.lasso_path(centred[train], target[train], alphas=alphas)[1]
            - target[test, None]
        ).mean(0)

    ours, scores = twice(
        lambda: jp.sweep(jp.Lasso(), X, y, cv=splits, grid={"alpha": alphas}, progress=False).score("mae")
    )
    seconds, theirs = on_all_cores(path, list(splits[:1000]))
    compare(
        "LASSO landscape, 5,000 splits × 50 penalties",
        ours,
        {"lasso_path": 5 * seconds},
        gap=np.abs(scores[:1000] / theirs - 1).max(),
    )


def salt_like_problem():
    """578 × 771 of rank 26: descriptors that are functions of a few distinct ions."""
    random = np.random.default_rng(0)
    ions = [random.normal(size=(count, 383))[random.integers(0, count, 578)] for count in (12, 11)]
    X = np.hstack([*ions, random.normal(size=(578, 5))])
    X = (X - X.mean(0)) / X.std(0)
    y = X[:, random.choice(771, 30)].sum(axis=1) + 3 * np.tanh(X[:, -1]) + 0.5 * random.normal(size=578)
    return X, (y - y.mean()) / y.std()


def lasso_bootstrap(peers=("scikit-learn", "celer")):
    (X, y), alpha = salt_like_problem(), 0.021
    ours, found = twice(lambda: jp.bootstrap_lasso(X, y, alpha, repeats=1000))
    resamples = [train for train, _ in jp.splits.Bootstrap(1000).make(578)[:96]]

    def objective(w, rows):
        return np.var(y[rows] - X[rows] @ w) / 2 + alpha * np.abs(w).sum()

    least, seconds, gaps = (np.array([objective(*pair) for pair in zip(found.draws, resamples, strict=False)]), {}, {})
    for name in peers:
        kind = linear_model.Lasso if name == "scikit-learn" else __import__("celer").Lasso
        # Each peer gets the loosest tolerance that reaches the objective.
        for tolerance in (1e-2, 1e-3, 1e-4, 1e-5):
            took, fits = on_all_cores(
                lambda rows, k=kind, t=tolerance: k(alpha, tol=t, max_iter=10_000).fit(X[rows], y[rows]).coef_,
                resamples,
            )
            gap = np.array([objective(*pair) for pair in zip(fits, resamples, strict=True)]) / least - 1
            if gap.max() < 1e-4:
                break
        seconds[name], gaps[f"{name}: least gap"] = took * 1000 / len(resamples), gap.min()
    compare("1,000 LASSO bootstraps of 578 × 771", ours, seconds, **gaps)


def networks():
    random = np.random.default_rng(0)
    X = random.normal(size=(1578, 11))
    y = np.tanh(X[:, 0] + X[:, 1]) + 0.3 * X[:, 2] * X[:, 3] + 0.2 * X[:, 4] + 0.1 * random.normal(size=1578)
    ours, fitted = twice(lambda: jp.Ensemble(jp.MLP(100, alpha=0.1), 300).fit(X[:578], y[:578]))
    network = neural_network.MLPRegressor(
        hidden_layer_sizes=(100,), activation="tanh", solver="lbfgs", alpha=0.1, max_iter=200
    )
    resamples = [train for train, _ in jp.splits.Bootstrap(300).make(578)[:48]]
    seconds, theirs = on_all_cores(lambda rows: network.fit(X[rows], y[rows]).predict(X[578:]), resamples)
    errors = {
        name: jp.metrics.score("rmse", y[578:], p).mean()
        for name, p in (("RMSE", fitted.predict_members(X[578:]).T), ("its RMSE", theirs))
    }
    compare("300 networks of 11-100-1", ours, {"MLPRegressor": seconds * 300 / len(resamples)}, **errors)


def _vc():
    data = jp.datasets.load("Vc")
    X, y = data.counts.to_numpy(float), data.y
    grid = jp.search_space(jp.LinearSVR(), X, y)
    # libsvm takes up to minutes a fit at the default grid's two largest costs, so they are left out.
    return X, y, jp.splits.KFold(5).make(len(y)), grid | {"C": grid["C"][:3]}


def svr_grid():
    X, y, splits, grid = _vc()
    ours, _ = twice(lambda: jp.sweep(jp.LinearSVR(), X, y, cv=splits, grid=grid, progress=False))
    jobs = [(train, C, epsilon) for train, _ in splits for C in grid["C"] for epsilon in grid["epsilon"]]

    def objective(w, b, train, C, epsilon):
        return w @ w / 2 + C * np.maximum(np.abs(y[train] - X[train] @ w - b) - epsilon, 0).sum()

    def libsvm(job):
        fit = svm.SVR(kernel="linear", C=job[1], epsilon=job[2], tol=1e-2).fit(X[job[0]], y[job[0]])
        return objective(fit.coef_[0], fit.intercept_[0], *job)

    def liblinear(job):
        centre, level = X[job[0]].mean(0), np.median(y[job[0]])
        fit = svm.LinearSVR(C=job[1], epsilon=job[2], intercept_scaling=3, max_iter=10_000).fit(
            X[job[0]] - centre, y[job[0]] - level
        )
        return objective(fit.coef_, level + fit.intercept_[0] - centre @ fit.coef_, *job)

    fits = [jp.LinearSVR(C, epsilon).fit(X[train], y[train]) for train, C, epsilon in jobs]
    least = np.array([objective(fit.coefficients, fit.intercept, *job) for fit, job in zip(fits, jobs, strict=True)])
    found = {"SVR": on_all_cores(libsvm, jobs), "LinearSVR": on_all_cores(liblinear, jobs)}
    gaps = {
        f"{name}: {f.__name__} gap": f(np.array(values) / least - 1)
        for name, (_, values) in found.items()
        for f in (np.min, np.max)
    }
    compare(
        "Linear SVR on Vc, 6 settings × 5 folds", ours, {name: seconds for name, (seconds, _) in found.items()}, **gaps
    )


def gp_wp_procedure():
    X, y, splits, grid = _vc()
    ours, _ = twice(lambda: jp.GPWP().fit(X, y))
    kernels, warped = gaussian_process.kernels, np.log1p(X)

    def linear(train, C, epsilon, sequential):
        total = np.zeros(len(y))
        for block in np.split(X, [220, 350], axis=1) if sequential else [X]:
            total += (
                svm.SVR(kernel="linear", C=C, epsilon=epsilon, tol=1e-2)
                .fit(block[train], (y - total)[train])
                .predict(block)
            )
        return total

    def gp(means):
        kernel = sum((1.0 * kernels.RBF(scale) for scale in (2, 6, 16, 48)), kernels.WhiteKernel(0.05))
        learned = gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True).fit(warped, y - means[0]).kernel_
        fixed = gaussian_process.GaussianProcessRegressor(learned, optimizer=None, normalize_y=True)
        return [
            fixed.fit(warped[a], (y - m)[a]).predict(warped[b], return_std=True)
            for (a, b), m in zip(splits, means[1:], strict=True)
        ]

    def theirs():
        settings = [(C, epsilon, sequential) for C in grid["C"] for epsilon in grid["epsilon"] for sequential in (0, 1)]
        fits = Parallel(cpu_count())(delayed(linear)(train, *setting) for setting in settings for train, _ in splits)
        fits = np.reshape(fits, (len(settings), 5, -1))
        best = np.sum((fits - y) ** 2 * splits.test, axis=(1, 2)).argmin()
        means = np.vstack([linear(slice(None), *settings[best]), fits[best]])
        return Parallel(cpu_count())(delayed(gp)(each) for each in (means, 0 * means))

    compare("The whole GP-WP procedure on Vc", ours, {"scikit-learn": timed(theirs)[0]})


if __name__ == "__main__":
    run_parts(**{f.__name__: f for f in (lasso_landscape, lasso_bootstrap, networks, svr_grid, gp_wp_procedure)})
