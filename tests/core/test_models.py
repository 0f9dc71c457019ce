import numpy as np
import pytest
from sklearn import ensemble, kernel_ridge, linear_model, neighbors, neural_network, svm
from sklearn.model_selection import KFold, cross_val_predict

import jaxprop as jp
from jaxprop import kernels as k
from jaxprop.transforms import Impute, MinMaxScale, Standardise


def test_krr_matches_scikit_learn_and_has_an_intercept(problem):
    X, y, new = problem
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    centre = np.average(y, weights=weights)
    expected = centre + kernel_ridge.KernelRidge(0.01, kernel="rbf", gamma=2).fit(X, y - centre, weights).predict(new)
    for shift in (0, 300):
        np.testing.assert_allclose(
            jp.KernelRidge(k.RBF(0.5), 0.01).fit(X, y + shift, weights=weights).predict(new), expected + shift
        )


@pytest.mark.parametrize(
    ("rows", "features", "rank", "ratio"), [(60, 8, 8, 1), (50, 160, 12, 1), (120, 160, 120, 1), (50, 70, 50, 0.4)]
)
def test_lasso_reaches_scikit_learns_objective(rows, features, rank, ratio):
    for seed in range(3):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, rank)) @ random.normal(size=(rank, features)) / rank**0.5
        X[:, 1], X[:, 2] = X[:, 0], 1
        y = X[:, :6].sum(axis=1) + random.normal(size=rows)
        for alpha in (0.5, 0.01):
            ours = jp.Lasso(alpha, ratio).fit(X, y)
            theirs = linear_model.ElasticNet(alpha, l1_ratio=ratio, tol=1e-10, max_iter=200_000).fit(X, y)
            values = [
                np.mean((fit.predict(X) - y) ** 2) / 2 + alpha * (ratio * np.abs(w).sum() + (1 - ratio) * w @ w / 2)
                for fit, w in ((ours, ours.coefficients), (theirs, theirs.coef_))
            ]
            assert ours.status == jp.Status.OK and values[0] == pytest.approx(values[1], rel=1e-7)


def _svr_objective(norm, residual, C, epsilon):
    return norm / 2 + C * np.maximum(np.abs(residual) - epsilon, 0).sum()


@pytest.mark.parametrize(("C", "epsilon"), [(0.05, 0.1), (10, 0.0), (300, 0.03), (1, 5.0)])
def test_svr_objective_is_libsvms(problem, C, epsilon):
    X, y, _ = problem
    K = k.RBF(0.5)(X)
    ours, theirs = (
        jp.SVR(k.RBF(0.5), C, epsilon).fit(X, y),
        svm.SVR(C=C, epsilon=epsilon, gamma=2, tol=1e-7).fit(X, y),
    )
    beta, dual = ours.weights[:60], np.bincount(theirs.support_, theirs.dual_coef_[0], 60)
    expected = _svr_objective(dual @ K @ dual, theirs.predict(X) - y, C, epsilon)
    # libsvm keeps its kernel in float32, so its own answer is only an upper bound; its dual is a lower one.
    least = dual @ y - dual @ K @ dual / 2 - epsilon * np.abs(dual).sum()
    assert least <= _svr_objective(beta @ K @ beta, ours.predict(X) - y, C, epsilon) <= expected * 1.001 + 1e-9
    for inputs in (X, np.tile(X, 20) ** np.linspace(1, 3, 60)):
        ours, theirs = (
            jp.LinearSVR(C, epsilon).fit(inputs, y),
            svm.SVR(kernel="linear", C=C, epsilon=epsilon, tol=1e-6).fit(inputs, y),
        )
        expected = _svr_objective(np.sum(theirs.coef_**2), theirs.predict(inputs) - y, C, epsilon)
        assert (
            _svr_objective(np.sum(ours.coefficients**2), ours.predict(inputs) - y, C, epsilon)
            <= expected * 1.001 + 1e-9
        )


def test_sequential_svr_fits_each_order_to_what_is_left(problem):
    X, y, new = problem
    first = svm.SVR(kernel="linear", C=5, epsilon=0.05, tol=1e-7).fit(X[:, [0, 2]], y)
    second = svm.SVR(kernel="linear", C=5, epsilon=0.05, tol=1e-7).fit(X[:, [1]], y - first.predict(X[:, [0, 2]]))
    ours = jp.LinearSVR(5, 0.05, orders=[1, 2, 1]).fit(X, y)
    np.testing.assert_allclose(
        ours.predict(new), first.predict(new[:, [0, 2]]) + second.predict(new[:, [1]]), atol=0.02
    )


@pytest.mark.parametrize("weighting", ["uniform", "distance"])
def test_neighbours_match_scikit_learn(problem, weighting):
    X, y, new = problem
    at, counts = np.vstack([new, X[:2]]), np.random.default_rng(0).integers(0, 3, 60)
    theirs = neighbors.KNeighborsRegressor(4, weights=weighting).fit(np.repeat(X, counts, 0), np.repeat(y, counts))
    np.testing.assert_allclose(
        jp.NearestNeighbours(4, weighting).fit(X, y, weights=counts).predict(at), theirs.predict(at)
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"activation": "tanh", "solver": "lbfgs"},
        {"activation": "relu", "solver": "adam"},
        {"activation": "identity", "solver": "sgd"},
        {"activation": "logistic", "solver": "lbfgs"},
    ],
)
def test_mlp_error_is_scikit_learns(options):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y = np.sin(X[:, 0]) + X[:, 1] + 0.3 * random.normal(size=300)
    cv = KFold(3, shuffle=True, random_state=0)
    network = neural_network.MLPRegressor(
        hidden_layer_sizes=(16, 8), alpha=0.5, learning_rate_init=0.01, max_iter=200, random_state=0, **options
    )
    ours = jp.sweep(jp.MLP((16, 8), alpha=0.5, learning_rate=0.01, **options), X, y, cv=cv).score("rmse").mean()
    assert ours <= 1.05 * jp.metrics.score("rmse", y, cross_val_predict(network, X, y, cv=cv))


def test_mlp_schedules_slow_the_descent(problem):
    X, y, _ = problem
    errors = {
        s: np.mean((jp.MLP(4, solver="sgd", learning_rate=1e-4, schedule=s).fit(X, y).predict(X) - y) ** 2)
        for s in ("constant", "invscaling")
    }
    assert errors["constant"] < errors["invscaling"]


def test_forest_and_adapter_match_scikit_learn(problem):
    X, y, new = problem
    theirs = ensemble.RandomForestRegressor(20, random_state=3).fit(X, y).predict(new)
    np.testing.assert_allclose(jp.RandomForest(20).fit(X, y, seed=3).predict(new), theirs)
    np.testing.assert_allclose(jp.Sklearn(ensemble.RandomForestRegressor(20)).fit(X, y, seed=3).predict(new), theirs)


def test_pipeline_matches_the_steps_done_by_hand(problem):
    X, y, new = problem
    gappy = np.where(np.arange(180).reshape(60, 3) % 17 == 0, np.nan, X)
    filled = np.where(np.isnan(gappy), np.nanmean(gappy, axis=0), gappy)
    gp = jp.GaussianProcess(k.RBF(2.0), frozen="*")
    for step, centre, scale in (
        (Standardise(), filled.mean(0), filled.std(0)),
        (MinMaxScale(), filled.min(0), np.ptp(filled, axis=0)),
    ):
        ours = jp.Pipeline(Impute(), step, gp, log=True, scale_target=True).fit(gappy, y, sigma=0.1)
        inner = gp.fit((filled - centre) / scale, np.log(y), sigma=0.1 / y)
        np.testing.assert_allclose(ours.predict_interval(new), np.exp(inner.predict_interval((new - centre) / scale)))
    with pytest.raises(jp.InputError, match="Impute"):
        gp.fit(gappy, y)
    with pytest.raises(jp.InputError, match="positive"):
        jp.Pipeline(gp, log=True).fit(X, y - 4)


def test_a_constant_column_changes_nothing(problem):
    X, y, new = problem
    model = jp.Pipeline(Standardise(), jp.KernelRidge())
    wider = model.fit(np.c_[X, np.full(60, 0.1)], y).predict(np.c_[new, np.full(10, 0.1)])
    np.testing.assert_allclose(wider, model.fit(X, y).predict(new))


def test_neighbours_over_many_blocks_break_ties_by_order_and_share_out_fractional_weights():
    random = np.random.default_rng(0)
    X, new = random.integers(0, 6, (3000, 2)) / 1, random.integers(0, 6, (400, 2)) + 0.25
    y, weights = random.normal(size=3000), random.choice([0, 0.3, 1, 2], 3000)
    order = np.argsort(((new[:, None] - X) ** 2).sum(axis=2), axis=1, kind="stable")
    votes = np.diff(np.minimum(np.cumsum(weights[order], axis=1), 90), prepend=0)
    expected = (votes * y[order]).sum(axis=1) / 90
    np.testing.assert_allclose(jp.NearestNeighbours(90).fit(X, y, weights=weights).predict(new), expected, atol=1e-12)


def test_a_network_of_more_features_than_rows_reaches_the_full_problems_optimum():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 150))
    y = X[:, :3].sum(axis=1) + 1
    options = {"activation": "identity", "solver": "lbfgs", "alpha": 5.0}
    theirs = neural_network.MLPRegressor(hidden_layer_sizes=4, tol=1e-10, max_iter=2000, random_state=0, **options)
    ours = jp.MLP(4, steps=1000, **options).fit(X[:30], y[:30])
    np.testing.assert_allclose(ours.predict(X), theirs.fit(X[:30], y[:30]).predict(X), atol=0.02)


@pytest.mark.parametrize("C", [0.3, 3000])
def test_a_large_svr_equals_the_interior_point_one(problem, monkeypatch, C):
    X, y, new = problem
    X, y = np.tile(X, (5, 1)) + np.linspace(0, 0.1, 300)[:, None], 50 * np.tile(y, 5)
    model, weights = jp.Pipeline(Standardise(), jp.SVR(C=50 * C, epsilon=2.0)), 1 + np.arange(300) % 3
    plain = model.fit(X, y, weights=weights).predict(new), jp.sweep(model, X, y).score("mae")
    monkeypatch.setattr("jaxprop.models.svr._LARGE_ROWS", 100)
    monkeypatch.setattr("jaxprop.models.svr.on_cpu", lambda: True)
    fitted = model.fit(X, y, weights=weights)
    # libsvm keeps only the support vectors, and gives up at a large C.
    assert (len(fitted.inner.basis) < 300) == (C < 1)
    np.testing.assert_allclose(fitted.predict(new), plain[0], rtol=2e-3)
    np.testing.assert_allclose(jp.sweep(model, X, y).score("mae"), plain[1], rtol=2e-2)
