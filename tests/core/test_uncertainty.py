import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import PredefinedSplit

import jaxprop as jp
from jaxprop import kernels as k


def noisy(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((rows, 2))
    return X, np.exp(np.sin(3 * X[:, 0]) + X[:, 1] + 0.1 * random.standard_t(3, rows))


def test_cv_plus_matches_mapie(problem):
    regression = pytest.importorskip("mapie.regression")
    X, y, new = problem
    folds = PredefinedSplit(jp.splits.KFold(5).make(60).test.argmax(axis=0))
    theirs = regression.CrossConformalRegressor(linear_model.Lasso(0.01, tol=1e-12), 0.9, method="plus", cv=folds)
    expected = theirs.fit_conformalize(X, y).predict_interval(new)[1][..., 0]
    np.testing.assert_allclose(
        np.transpose(jp.Conformal(jp.Lasso(0.01)).fit(X, y).predict_interval(new)), expected, rtol=1e-8
    )


@pytest.mark.parametrize(
    "model",
    [
        jp.Ensemble(jp.Lasso(0.01), 5),
        jp.Pipeline(jp.NearestNeighbours(), log=True),
        jp.GaussianProcess(k.RBF(), noise=1e-3, frozen="*"),
    ],
)
def test_intervals_cover(model):
    (X, y), (new, truth) = noisy(300), noisy(3000, 1)
    lower, upper = jp.Conformal(model).fit(X, y).predict_interval(new)
    assert 0.86 < np.mean((lower <= truth) & (truth <= upper)) < 0.94


def test_an_ensemble_is_the_mean_of_its_fits_and_its_spread_does_not_cover():
    (X, y), (new, truth) = noisy(100), noisy(500, 1)
    fitted = jp.Ensemble(jp.Lasso(0.01), 20).fit(X, y)
    each = [
        linear_model.Lasso(0.01, tol=1e-12).fit(X[train], y[train]).predict(new)
        for train, _ in jp.splits.Bootstrap(20).make(100)
    ]
    np.testing.assert_allclose(fitted.predict_members(new), np.transpose(each), rtol=1e-7)
    assert np.mean(np.abs(fitted.predict(new) - truth) < 1.645 * fitted.spread(new)) < 0.6


def test_five_rows_give_an_explained_infinite_interval(problem, caplog):
    X, y, new = problem
    lower, upper = jp.Conformal(jp.Lasso(0.01)).fit(X[:5], y[:5]).predict_interval(new)
    assert np.isneginf(lower).all() and np.isposinf(upper).all() and "too few" in caplog.text


def test_the_domain_ends_where_the_gp_loses_confidence():
    X, y = noisy(150)
    strict, loose = (jp.fit_domain(X, y, log=True, tolerance=tolerance) for tolerance in (0.1, 0.3))
    assert 0 < strict.limit < loose.limit
    for domain in (strict, jp.fit_domain(X, y)):
        assert domain.contains([[0.5, 0.5], [4.0, 0.5]]).tolist() == [True, False]
