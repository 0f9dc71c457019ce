import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

import jaxprop as jp
from jaxprop.validation.ranking import corrected_test, holm

ALPHAS = [0.001, 0.01, 0.03, 0.1]


def test_nested_cv_matches_scikit_learn(problem):
    X, y, _ = problem
    found = jp.evaluate(jp.Lasso(), X, y, grid={"alpha": ALPHAS})
    for split, (train, test) in enumerate(found.outer):
        inner = found.landscape.splits[3 * split : 3 * split + 3]
        assert not (inner.train + inner.validation)[:, test].any()
        pairs = [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in zip(inner.train, inner.validation, strict=True)]
        search = GridSearchCV(
            linear_model.Lasso(tol=1e-10), {"alpha": ALPHAS}, cv=pairs, scoring="neg_mean_absolute_error"
        ).fit(X, y)
        assert found.chosen[split] == search.best_params_
        refit = search.best_estimator_.fit(X[train], y[train])
        assert found.scores["mae"][split] == pytest.approx(np.abs(refit.predict(X[test]) - y[test]).mean())


def test_the_papers_two_protocols(problem):
    X, y, _ = problem
    ss, kfs = (
        jp.evaluate(jp.Lasso(), X, y, grid={"alpha": ALPHAS}, protocol=jp.Protocol(name, 40, selection="pooled"))
        for name in ("ss", "kfs")
    )
    assert all(setting == ss.landscape.best() for setting in ss.chosen)
    best = kfs.landscape.best_index()
    np.testing.assert_allclose(kfs.scores["mae"], kfs.landscape.score("mae")[:, best].reshape(40, 5).mean(axis=1))
    assert (
        kfs.landscape.score("mae", "validation")[:, best].reshape(40, 5).mean(axis=1).var()
        < ss.landscape.score("mae", "validation")[:, best].var()
    )


def test_ranking_and_differences(problem):
    X, y, _ = problem
    models = {"mean": jp.MeanBaseline(), "krr": jp.KernelRidge(), "twin": jp.KernelRidge()}
    found = {name: jp.evaluate(model, X, y) for name, model in models.items()}
    assert jp.rank(found)["model"].tolist() == ["krr", "twin", "mean"]
    assert jp.differences(found)["verdict"].tolist() == ["second is better", "second is better", "equivalent"]
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.5]), [0.09, 0.04, 0.09, 0.5])


@pytest.mark.parametrize("splitter", [jp.splits.KFold(5, 2), jp.splits.Shuffle(2000)])
def test_overlapping_splits_do_not_manufacture_significance(splitter):
    """Two regressions, each on one of two equally useful inputs, are equally good."""
    from scipy.stats import ttest_1samp

    random, splits = np.random.default_rng(0), splitter.make(60)
    train, test, differences = splits.train.astype(float), splits.test, []
    for _ in range(500):
        x = random.normal(size=(2, 60))
        y = 0.5 * x.sum(axis=0) + random.normal(size=60)
        errors = [(np.abs(np.outer(train @ (a * y) / (train @ a**2), a) - y) * test).sum(1) / test.sum(1) for a in x]
        differences.append(errors[0] - errors[1])
    assert 0.015 < np.mean(corrected_test(np.array(differences), 0.25)[2] < 0.05) < 0.075
    if len(splits) > 100:
        assert np.mean(ttest_1samp(differences, 0, axis=1).pvalue < 0.05) > 0.8


def test_tuning_reports_an_edge(problem):
    X, y, new = problem
    fitted = jp.Tuned(jp.KernelRidge(), {"alpha": [1.0, 10.0, 100.0]}).fit(X, y)
    assert fitted.chosen == {"alpha": 1.0} and fitted.edges == ("alpha",)
    np.testing.assert_allclose(fitted.predict(new), jp.KernelRidge().fit(X, y).predict(new))
    scaled = jp.search_space(jp.KernelRidge(), 1024 * X, y)["kernel.lengthscale"]
    np.testing.assert_allclose(scaled, 1024 * jp.search_space(jp.KernelRidge(), X, y)["kernel.lengthscale"])


def test_scrambling_learning_curves_and_jumps(problem):
    X, y, _ = problem
    model = jp.KernelRidge(alpha=0.01)
    assert jp.scramble(model, X, y, repeats=19).p_value == 0.05
    assert jp.scramble(model, X, np.random.default_rng(1).random(60), repeats=19).p_value > 0.05
    curve = jp.learning_curve(model, X, y).groupby("rows")["mae"].mean()
    assert curve.index.tolist() == [6, 12, 24, 48] and curve.is_monotonic_decreasing
    smooth, stepped = (jp.interpolate(each.fit(X, y), X, 0) for each in (model, jp.NearestNeighbours(3)))
    assert smooth.jumps < 0.05 and stepped.jumps > 0.8
