import jax
import numpy as np
import pytest
from tensorflow_probability.substrates import jax as tfp

import jaxprop as jp
from jaxprop import kernels as k


def test_likelihood_and_posterior_match_tfp(problem):
    X, y, new = problem
    model = jp.GaussianProcess(k.Matern52(0.8), mean=0.0, variance=4.0, noise=0.01, standardise=False, frozen="*")
    with jax.enable_x64(True):
        kernel = tfp.math.psd_kernels.MaternFiveHalves(np.float64(2), np.float64(0.8))
        prior = tfp.distributions.GaussianProcess(kernel, X, observation_noise_variance=np.float64(0.01), jitter=0.0)
        assert model.log_likelihood(X, y) == pytest.approx(float(prior.log_prob(y)))
        theirs, ours = prior.posterior_predictive(y, new), jp.tfp.to_distribution(model.fit(X, y), new)
        np.testing.assert_allclose([ours.mean(), ours.stddev()], [theirs.mean(), theirs.stddev()], rtol=1e-6)


def test_tfp_kernels_and_bijectors_fit_and_save(problem, tmp_path):
    X, y, new = problem
    inner = jp.tfp.TFPKernel(tfp.math.psd_kernels.ExponentiatedQuadratic(length_scale=0.5))
    np.testing.assert_allclose(inner(X), k.RBF(0.5)(X))
    np.testing.assert_allclose(jp.tfp.BijectorWarp(inner, tfp.bijectors.Exp())(X), k.RBF(0.5)(np.exp(X)))
    model = jp.GaussianProcess(jp.tfp.BijectorWarp(inner, tfp.bijectors.SinhArcsinh(skewness=0.0, tailweight=1.0)))
    fitted = model.fit(X, y)
    assert fitted.log_marginal_likelihood > model.log_likelihood(X, y) + 10
    assert fitted.parameters["kernel.bijector.tailweight.value"] != 1
    jp.save(fitted, tmp_path / "model")
    np.testing.assert_array_equal(jp.load(tmp_path / "model").predict(new), fitted.predict(new))
