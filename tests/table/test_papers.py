import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

import jaxprop as jp
from jaxprop.models.data import Data
from jaxprop.recipes.gp_wp import representative_isomers


def test_the_prior_is_chosen_by_its_penalised_loss():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.poisson(2, (260, 12)), columns=list("abcdefghijkl"))
    slopes = np.arange(12.0)
    linear = X @ slopes + 0.3 * random.normal(size=260)
    fitted = jp.GPWP().fit(X[:60], linear[:60])
    assert fitted.prior == "svr" and "svr prior was chosen" in fitted.reason
    np.testing.assert_allclose(fitted.contributions()[list("abcdefghijkl")], slopes, atol=0.2)
    assert 0.8 < jp.metrics.score("coverage", linear[60:], fitted.predict_distribution(X[60:])) <= 1
    assert jp.GPWP(penalty=100).fit(X[:60], linear[:60]).prior == "zero"


def test_isomers_keep_the_row_nearest_their_mean():
    data = Data(np.array([[1], [1], [2], [1]]), np.array([1.0, 2.0, 9.0, 6.0]), np.ones(4))
    assert representative_isomers(data).tolist() == [1, 2]


def test_gp_wp_from_smiles_flags_uncovered_molecules_and_unseen_groups():
    table = pd.DataFrame({"smiles": ["C" * n + end for n in range(2, 9) for end in "OC"] + ["CC[Xe]"]})
    table["y"] = (
        table["smiles"].str.len() + 3 * table["smiles"].str.count("O") + np.random.default_rng(0).random(15) / 5
    )
    model = jp.fit(table, "y", model="gp-wp")
    assert "don't cover" in model.summary.skipped["14"] and "prior was chosen" in str(model.summary)
    found = model.predict(pd.DataFrame({"smiles": ["CCCCO", "CCCBr", "CC[Xe]"]}), explain=True)
    assert found["prediction"][0] == pytest.approx(8.1, abs=0.3) and "OH" in found["group contributions"][0]
    assert "no training row has" in found["note"][1] and not found["in_domain"][1]
    assert np.isnan(found["prediction"][2]) and "don't cover" in found["note"][2]


@pytest.fixture(scope="module")
def sparse_problem():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(180, 30))).add_prefix("x")
    return X, (3 * X["x7"] - 2 * X["x20"] + np.tanh(2 * X["x3"]) + 0.1 * random.normal(size=180)).to_numpy()


def test_selection_finds_the_features_that_matter(sparse_problem):
    X, y = sparse_problem
    choice = jp.choose_penalty(X, y, repeats=10)
    found = jp.bootstrap_lasso(X, y, choice.alpha, repeats=50)
    table = found.table()
    assert list(choice.errors) == ["shuffle", "bootstrap", "five-fold"]
    assert table.index[:3].tolist() == ["x7", "x20", "x3"] and (table["frequency"][:3] == 1).all()
    curve = jp.feature_curve(X, y, found.order)
    train, test = next(iter(jp.splits.KFold().make(180)))
    two = X[["x7", "x20"]].to_numpy()
    expected = np.mean((linear_model.LinearRegression().fit(two[train], y[train]).predict(two[test]) - y[test]) ** 2)
    assert curve.count == 3 and curve.errors[0, 1] == pytest.approx(expected, rel=0.01)
    paths = jp.coefficient_paths(X, y, [0.01, 1.0])
    np.testing.assert_allclose(
        paths.loc[1.0], linear_model.Lasso(1.0, tol=1e-10).fit((X - X.mean()) / X.std(ddof=0), y).coef_, atol=1e-7
    )


def test_lasso_mlp_learns_what_the_lasso_cannot(sparse_problem):
    X, y = sparse_problem
    fitted = jp.LassoMLP(members=3, draws=1, bootstraps=20).fit(X[:140], y[:140])
    assert fitted.features[:3] == ["x7", "x20", "x3"] and len(fitted.features) <= 4
    assert jp.metrics.score("rmse", y[140:], fitted.predict(X[140:])) < 0.2
    assert np.isfinite(fitted.predict(X[140:].assign(x3=np.nan))).all()


def test_the_ionic_design_has_the_papers_terms(salts):
    from jaxprop.recipes.catalogue import candidate
    from jaxprop.recipes.training import prepare

    X = candidate(
        "lasso-mlp",
        prepare(salts.assign(P=101.0), "viscosity", smiles=["cation", "anion"], temperature="T", pressure="P"),
    ).X
    assert list(X)[-5:] == ["T", "P", "1/T", "T²", "ln T"] and X["anion.nH"].iloc[-1] == 3
