import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference

import jaxprop as jp
from jaxprop import kernels as k
from jaxprop.models.data import Data
from jaxprop.numerics import gaussian

FIXED = jp.GaussianProcess(k.RBF(0.7), noise=0.02, variance=1.5, frozen="*")


def test_posterior_matches_scikit_learn(problem):
    X, y, new = problem
    sigma = np.linspace(0.02, 0.1, len(y))
    theirs = GaussianProcessRegressor(
        1.5 * reference.RBF(0.7), alpha=0.02 + (sigma / y.std()) ** 2, optimizer=None, normalize_y=True
    ).fit(X, y)
    mean, covariance = theirs.predict(new, return_cov=True)
    ours = FIXED.fit(X, y, sigma=sigma)
    np.testing.assert_allclose(ours.predict(new), mean, rtol=1e-10)
    np.testing.assert_allclose(ours.predict_covariance(new, noise=False), covariance, atol=1e-12)
    function, measurement = ours.predict_distribution(new, noise=False), ours.predict_distribution(new)
    np.testing.assert_allclose(function.std**2, np.diag(covariance), rtol=1e-8)
    np.testing.assert_allclose(measurement.std**2 - function.std**2, ours.noise_variance)
    expected = theirs.log_marginal_likelihood_value_ - len(y) * np.log(y.std())
    assert ours.log_marginal_likelihood == pytest.approx(expected) == FIXED.log_likelihood(X, y, sigma=sigma)
    draws = ours.sample(new, 20_000, noise=False)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.05 * covariance.max())


def test_learning_reaches_scikit_learns_optimum_in_any_units(problem):
    X, y, new = problem
    theirs = GaussianProcessRegressor(1.0 * reference.RBF() + reference.WhiteKernel(0.1), normalize_y=True).fit(X, y)
    for unit in (1, 1e4, 1e-3):
        ours = jp.GaussianProcess(k.RBF()).fit(X * unit, y)
        assert ours.log_marginal_likelihood + len(y) * np.log(y.std()) == pytest.approx(
            theirs.log_marginal_likelihood_value_, abs=0.01
        )


def _plain_marginal(K, r):
    return r @ jnp.linalg.solve(K, r) / 2 + jnp.linalg.slogdet(K)[1] / 2


def _plain_loo(K, r):
    P = jnp.linalg.inv(K)
    return jnp.sum((P @ r) ** 2 / jnp.diag(P) - jnp.log(jnp.diag(P))) / 2


@pytest.mark.parametrize(
    ("fast", "plain"), [(gaussian.marginal_loss, _plain_marginal), (gaussian.leave_one_out_loss, _plain_loo)]
)
def test_closed_form_gradients_match_autodiff(fast, plain):
    random = np.random.default_rng(0)
    A, r = random.normal(size=(230, 5)), random.normal(size=230)
    with jax.enable_x64(True):
        found = [
            jax.jit(jax.value_and_grad(lambda A, r, f=f: f(A @ A.T + jnp.eye(230), r), (0, 1)))(A, r)
            for f in (fast, plain)
        ]
    for ours, theirs in zip(*map(jax.tree.leaves, found), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)


def test_leave_one_out_matches_refitting(problem):
    X, y, _ = problem
    model = jp.GaussianProcess(k.RBF(0.7), mean=3.0, noise=0.01, standardise=False, frozen="*")
    quick, slow = (model.fit(X, y).leave_one_out(), jp.sweep(model, X, y, cv=jp.splits.LeaveOneOut()).predictions())
    np.testing.assert_allclose([quick.mean, quick.std], slow[["prediction", "std"]].T, rtol=1e-8)


def test_loo_objective_restarts_and_frozen_parameters(problem):
    X, y, _ = problem
    model = jp.GaussianProcess(k.RBF(0.37) + k.Linear(), objective="loo", restarts=2, frozen="kernel.0")
    fitted = model.fit(X, y)
    assert fitted.parameters["kernel.0.lengthscale"] == 0.37
    assert fitted.model.log_likelihood(X, y) > model.log_likelihood(X, y) + 10
    with pytest.raises(jp.InputError, match="kernel.lengthscale"):
        jp.GaussianProcess(frozen="lenghtscale").fit(X, y)


def test_scaling_the_target_and_its_errors_scales_the_prediction(problem):
    X, y, new = problem
    small, large = (
        jp.GaussianProcess(k.RBF()).fit(X, y * s, sigma=0.03 * s).predict_distribution(new) for s in (1, 1000)
    )
    np.testing.assert_allclose([large.mean, large.std], [1000 * small.mean, 1000 * small.std], rtol=1e-6)


def test_repeated_rows_without_noise_fit_and_report_jitter(caplog):
    fitted = jp.GaussianProcess(k.RBF(), noise=None, frozen="*").fit([0, 0, 1], [1, 2, 3])
    assert fitted.jitter > 0 and fitted.status == jp.Status.JITTER and "jitter" in caplog.text
    np.testing.assert_allclose(fitted.predict([0, 1]), [1.5, 3], atol=0.02)
    np.testing.assert_allclose(jp.GaussianProcess(k.RBF()).fit([0, 0, 1], [1, 2, 3]).predict([0]), 1.75, atol=0.3)


def test_variances_are_not_negative_with_almost_no_noise():
    x = np.linspace(0, 1, 30)
    fitted = jp.GaussianProcess(k.RBF(), noise=1e-10, frozen="noise").fit(x, x)
    variance = fitted.predict_distribution(x, noise=False).std ** 2
    assert (variance >= 0).all()
    np.testing.assert_allclose(np.diag(fitted.predict_covariance(x, noise=False)), variance, atol=1e-11)


def test_means_revert_far_from_the_data(problem):
    X, y, _ = problem
    y, far = y + 10 * X[:, 2], np.array([[0.5, 0.5, 30.0]])
    options = {"kernel": k.RBF(0.7), "frozen": "kernel"}
    assert jp.GaussianProcess(mean=lambda X: 10 * X[:, 2], **options).fit(X, y).predict(far) == pytest.approx(300)
    assert jp.GaussianProcess(mean=jp.LinearMean(np.zeros(3)), **options).fit(X, y).predict(far) == pytest.approx(
        303, rel=0.05
    )


def test_error_bars_count_the_prior_models_own_error():
    random = np.random.default_rng(0)
    X = random.normal(size=(460, 40))
    y = X @ random.normal(size=40) + random.normal(size=460)
    fitted = jp.GaussianProcess(k.RBF(6.0), mean=jp.LinearSVR(C=10)).fit(X[:60], y[:60])
    assert fitted.widening > 1.5
    assert jp.metrics.score("coverage", y[60:], fitted.predict_distribution(X[60:])) > 0.85


def test_inducing_points_equal_the_exact_gp_when_they_are_all_the_rows(problem):
    X, y, new = problem
    options = {"noise": 0.02, "variance": 1.5, "frozen": "*"}
    sparse, exact = jp.SparseGaussianProcess(k.RBF(0.7), inducing=100, **options).fit(X, y), FIXED.fit(X, y)
    np.testing.assert_allclose(sparse.predict_interval(new), exact.predict_interval(new), rtol=1e-6)
    many = np.random.default_rng(0).random((2500, 2))
    target = np.sin(4 * many).sum(axis=1)
    few = jp.SparseGaussianProcess(k.RBF(0.7), inducing=60, **options).fit(many, target)
    np.testing.assert_allclose(
        few.predict_interval(many[:9]), FIXED.fit(many, target).predict_interval(many[:9]), atol=2e-3
    )


def test_prediction_is_a_pure_function_and_skips_the_variance(problem):
    X, y, new = problem
    fitted = FIXED.fit(X, y)
    slope = jax.jit(jax.vmap(jax.grad(lambda x: fitted.predict(x[None])[0])))(new)
    step = np.array([1e-5, 0, 0])
    np.testing.assert_allclose(slope[:, 0], (fitted.predict(new + step) - fitted.predict(new - step)) / 2e-5, atol=2e-3)
    assert np.isfinite(jax.grad(lambda x: fitted.predict_distribution(x).std.sum())(X[:3])).all()
    assert "solve" not in str(jax.make_jaxpr(fitted.predict)(new))
    assert "solve" in str(jax.make_jaxpr(fitted.predict_distribution)(new))


def test_training_is_a_pure_function(problem):
    X, y, new = problem

    def predict(y):
        return FIXED.train(Data(X, y, np.ones(60)), 0).point(new).sum()

    with jax.enable_x64(True):
        batch = jax.jit(jax.vmap(predict))(np.stack([y, 2 * y]))
        np.testing.assert_allclose(batch, FIXED.fit(X, y).predict(new).sum() * np.array([1, 2]))
        assert float(jax.grad(predict)(y).sum()) == pytest.approx(len(new))


def test_chunks_columns_and_empty_input(problem):
    X, y, _ = problem
    frame = pd.DataFrame(X, columns=list("abc"))
    fitted, many = FIXED.fit(frame, y), np.tile(X, (300, 1))
    np.testing.assert_allclose(fitted.predict(many), np.tile(fitted.predict(X), 300))
    np.testing.assert_array_equal(fitted.predict(frame.assign(note="x")[["c", "note", "a", "b"]]), fitted.predict(X))
    assert fitted.predict(X[:0]).shape == (0,)
    with pytest.raises(jp.InputError, match="3 features, not 2"):
        fitted.predict(X[:, :2])
    with pytest.raises(jp.InputError, match="row 4"):
        FIXED.fit(X, np.where(np.arange(60) == 4, np.nan, y))


def test_work_that_cannot_fit_is_refused_at_once():
    with pytest.raises(jp.InputError, match="GB.*SparseGaussianProcess"):
        jp.GaussianProcess().fit(np.arange(500_000.0), np.arange(500_000.0))
