import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import kernel_ridge, linear_model, preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import jaxprop as jp
from jaxprop import kernels as k
from jaxprop.transforms import MinMaxScale, Standardise
from jaxprop.validation.plan import Chunk

GRID = {"kernel.lengthscale": [0.3, 1.0, 3.0], "alpha": [1e-5, 1e-2, 1.0, 10.0]}
SEVEN = KFold(7, shuffle=True, random_state=0)


@pytest.mark.parametrize(("scaled", "route"), [(False, "refit"), (False, "path"), (False, "held-out"), (True, "path")])
def test_every_route_gives_scikit_learns_scores(problem, scaled, route):
    X, y, _ = problem
    ridge = TransformedTargetRegressor(
        kernel_ridge.KernelRidge(kernel="rbf"), transformer=preprocessing.StandardScaler(with_std=False)
    )
    grid = {
        "regressor__alpha": GRID["alpha"],
        "regressor__gamma": [0.5 / scale**2 for scale in GRID["kernel.lengthscale"]],
    }
    theirs = GridSearchCV(
        make_pipeline(preprocessing.MinMaxScaler() if scaled else "passthrough", ridge),
        {f"transformedtargetregressor__{name}": values for name, values in grid.items()},
        cv=SEVEN, scoring="neg_mean_absolute_error", refit=False,
    ).fit(X, y).cv_results_  # fmt: skip
    expected = -np.array([theirs[f"split{i}_test_score"] for i in range(7)]).reshape(7, 4, 3).swapaxes(1, 2)
    ours = jp.sweep(jp.Pipeline(*[MinMaxScale()] * scaled, jp.KernelRidge()), X, y, cv=SEVEN, grid=GRID, route=route)
    np.testing.assert_allclose(ours.score("mae"), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("model", "grid", "cv", "route"),
    [
        (jp.Pipeline(jp.KernelRidge(), log=True), GRID, jp.splits.Shuffle(5, 0.2, 0.1), "held-out"),
        (jp.KernelRidge(), dict(reversed(GRID.items())), jp.splits.Bootstrap(4), "path"),
        (jp.Lasso(), {"alpha": [0.001, 0.1, 0.01]}, jp.splits.Bootstrap(4), "path"),
        (jp.NearestNeighbours(), {"weighting": ["uniform", "distance"], "k": [1, 5, 3]}, 4, "path"),
    ],
)
def test_fast_routes_equal_plain_refitting(problem, model, grid, cv, route):
    X, y, _ = problem
    fast, plain = (jp.sweep(model, X, y, cv=cv, grid=grid, route=name) for name in (route, "refit"))
    for part in fast.splits.scored:
        np.testing.assert_allclose(fast.score("rmse", part), plain.score("rmse", part), rtol=1e-7)


def test_an_inexact_route_is_refused(problem):
    X, y, _ = problem
    for model, cv in ((jp.Pipeline(Standardise(), jp.KernelRidge()), 5), (jp.KernelRidge(), jp.splits.Bootstrap(3))):
        with pytest.raises(jp.InputError, match="not exact"):
            jp.sweep(model, X, y, cv=cv, route="held-out")


@pytest.mark.parametrize(
    ("model", "grid"), [(jp.KernelRidge(), GRID), (jp.MLP(4, steps=3), {"alpha": [0.1, 1.0, 3.0]})]
)
def test_chunking_does_not_change_the_numbers(problem, model, grid):
    X, y, _ = problem
    whole = jp.sweep(model, X, y, cv=SEVEN, grid=grid)
    pieces = jp.sweep(model, X, y, cv=SEVEN, grid=grid, memory=5000, keep_predictions=False, route=whole.route)
    for name in whole.metrics:
        np.testing.assert_allclose(pieces.score(name), whole.score(name), rtol=1e-8 if grid is GRID else 1e-3)


def test_a_held_out_row_never_reaches_its_folds_model(problem):
    X, y, _ = problem
    model = jp.Pipeline(Standardise(), jp.GaussianProcess(mean=jp.Lasso(0.01)), scale_target=True)
    cv, changed = [(np.arange(10, 60), np.arange(10))], np.arange(60) == 0
    before = jp.sweep(model, X, y, cv=cv).predictions()
    after = jp.sweep(model, np.where(changed[:, None], 1e6, X), np.where(changed, 1e6, y), cv=cv).predictions()
    assert before[1:].equals(after[1:])


def test_errors_follow_their_rows_and_a_gp_holds_what_is_swept(problem):
    X, y, _ = problem
    sigma, model = np.linspace(0.01, 0.5, 60), jp.GaussianProcess(k.RBF(), variance=None, noise=None)
    result = jp.sweep(model, X, y, cv=SEVEN, sigma=sigma, grid={"kernel.lengthscale": [0.4, 2.0]})
    train, test = next(SEVEN.split(X))
    alone = jp.GaussianProcess(k.RBF(2.0), variance=None, noise=None, frozen="*").fit(
        X[train], y[train], sigma=sigma[train]
    )
    assert result.score("crps")[0, 1] == pytest.approx(
        jp.metrics.score("crps", y[test], alone.predict_distribution(X[test]))
    )


class Indefinite(k.Kernel):
    def pair(self, x, z):
        return -jnp.sum(x * z)


@pytest.mark.parametrize("route", ["refit", "path", "held-out"])
def test_failures_have_a_status_and_are_never_chosen(problem, route):
    X, y, _ = problem
    result = jp.sweep(jp.KernelRidge(Indefinite()), X, y, grid={"alpha": [0.01, 1000.0]}, route=route)
    assert result.status.tolist() == [[jp.Status.FAILED, jp.Status.OK]] * 5
    assert np.isnan(result.score("medae")[:, 0]).all() and result.best() == {"alpha": 1000.0}
    with pytest.raises(jp.FitError):
        jp.KernelRidge(Indefinite(), 0.01).fit(X, y)


def test_frames_edges_lists_and_scikit_learn_models(problem):
    X, y, _ = problem
    result = jp.sweep(linear_model.Ridge(), X, y, cv=SEVEN, grid={"estimator.alpha": [1.0, 10.0, 100.0]}, progress=True)
    table = result.to_frame()
    assert len(table) == 21 and set(table["status"]) == {"ok"} and result.edges() == ["estimator.alpha"]
    expected = GridSearchCV(linear_model.Ridge(), {"alpha": [10.0]}, cv=SEVEN).fit(X, y).best_score_
    assert table.groupby("estimator.alpha")["r2"].mean()[10.0] == pytest.approx(expected)
    drawn = jp.random_grid(GRID, 5)
    full = jp.sweep(jp.KernelRidge(), X, y, grid=GRID).summary().set_index(list(GRID))["mae"]
    np.testing.assert_allclose(
        jp.sweep(jp.KernelRidge(), X, y, grid=drawn).score("mae").mean(0),
        [full[s["kernel.lengthscale"], s["alpha"]] for s in drawn],
    )
    with pytest.raises(jp.InputError, match="no parameter 'gamma'.*kernel.lengthscale"):
        jp.sweep(jp.KernelRidge(), X, y, grid={"gamma": [1]})


def test_a_sweep_resumes_and_never_reuses_another_ones_chunks(problem, tmp_path, monkeypatch):
    X, y, _ = problem
    calls, real, stop = [], Chunk.run, [4]

    def counted(chunk):
        if len(calls) == stop[0]:
            raise KeyboardInterrupt
        calls.append(chunk)
        return real(chunk)

    def run(model=jp.KernelRidge(), y=y, grid=GRID):  # noqa: B008
        calls.clear()
        return jp.sweep(model, X, y, grid=grid, route="path", memory=5000, executor=1, checkpoint=tmp_path).score("mae")

    monkeypatch.setattr(Chunk, "run", counted)
    with pytest.raises(KeyboardInterrupt):
        run()
    stop[0] = None
    next(tmp_path.glob("*/0.npz")).write_bytes(b"PK cut short")
    np.testing.assert_allclose(
        run(), jp.sweep(jp.KernelRidge(), X, y, grid=GRID, route="path", executor=1).score("mae")
    )
    run()
    assert not calls
    for other in (
        {"y": y + X[:, 0]},
        {"grid": GRID | {"alpha": [1, 2, 3, 4]}},
        {"model": jp.KernelRidge(k.Matern32())},
    ):
        run(**other)
        assert len(calls) == 15


def test_an_edited_kernel_in_a_model_outside_jax_does_not_resume(problem, tmp_path, monkeypatch):
    X, y, _ = problem
    model = jp.Tuned(jp.KernelRidge(jp.kernels.RBF()), grid={"alpha": [0.1]})
    jp.sweep(model, X, y, cv=2, checkpoint=tmp_path)
    jp.sweep(model, X, y, cv=2, checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    monkeypatch.setattr(jp.kernels.RBF, "profile", lambda self, squared: 1 / (1 + squared))
    jp.sweep(model, X, y, cv=2, checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
