import pickle

import numpy as np
import pytest
import sklearn
from mapie.regression import SplitConformalRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jaxprop as jp
from jaxprop import estimators as e

QUICK = [
    e.KernelRidgeRegressor(jp.kernels.RBF(3.0)),
    e.LassoRegressor(),
    e.NearestNeighboursRegressor(),
    e.RandomForestRegressor(5),
]
SLOW = [
    e.Regressor(), e.GaussianProcessRegressor(), e.SparseGaussianProcessRegressor(), e.SVRRegressor(),
    e.LinearSVRRegressor(),
    e.MLPRegressor(8), e.AutoRegressor(), e.GPWPRegressor(),
    e.LassoMLPRegressor(bootstraps=5, draws=0, members=2, steps=30), e.MoleculeTransformer(),
]  # fmt: skip


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [*QUICK, *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW)],
    ids=lambda each: type(each).__name__,
)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {
        found["check_name"]: repr(found["exception"])[:300] for found in results if found["status"] == "failed"
    } == {}


def test_grid_search_in_processes_and_pickling(problem):
    X, y, new = problem
    grid = {"kernel__lengthscale": [0.05, 0.7], "alpha": [0.01, 10]}
    search = GridSearchCV(e.KernelRidgeRegressor(), grid, n_jobs=2).fit(X, y)
    mean, std = pickle.loads(pickle.dumps(search.best_estimator_)).predict(new, return_std=True)
    np.testing.assert_allclose(mean, jp.KernelRidge(jp.kernels.RBF(0.7), 0.01).fit(X, y).predict(new))
    assert ((std > 0.03) & (std < 0.2)).all()


def test_errors_and_groups_are_routed(problem):
    X, y, _ = problem
    rows = {"sigma": np.linspace(0.01, 0.3, 60), "groups": np.arange(60) // 4}
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = cross_validate(
            make_pipeline(StandardScaler(), e.GaussianProcessRegressor()), X, y, cv=GroupKFold(3), params=rows
        )
    ours = jp.sweep(jp.Pipeline(jp.transforms.Standardise(), jp.GaussianProcess()), X, y, cv=GroupKFold(3), **rows)
    np.testing.assert_allclose(theirs["test_score"], ours.score("r2"), rtol=1e-5)


def test_mapie_as_a_client_of_a_pipeline_from_smiles(boiling):
    smiles, y = boiling[["smiles"]], boiling["boiling_point_K"]
    model = make_pipeline(e.MoleculeTransformer(), SimpleImputer(), StandardScaler(), e.LassoRegressor(1.0))
    mapie = (
        SplitConformalRegressor(model, 0.9, prefit=False).fit(smiles[::2], y[::2]).conformalize(smiles[1::4], y[1::4])
    )
    lower, upper = mapie.predict_interval(smiles[3::4])[1][..., 0].T
    assert y[3::4].between(lower, upper).mean() > 0.8 and np.mean(upper - lower) < 2 * y.std()
