import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.infer.util import log_density
from scipy import special, stats

import jaxprop as jp
from jaxprop import kernels as k

x = np.linspace(0, 4, 24)
y = 5 + np.sin(2 * x) + 0.15 * np.random.default_rng(0).normal(size=24)
GP = jp.GaussianProcess(k.RBF(), noise=0.05, frozen=("noise", "variance"))


def on_a_grid():
    """Length scales, and the log of the prior times the likelihood over each one's step."""
    logs = np.linspace(-3, 3, 601)
    each = [jp.with_parameters(GP, {"kernel.lengthscale": np.exp(value)}).log_likelihood(x, y) for value in logs]
    return np.exp(logs), np.array(each) + stats.norm(0, 1.5).logpdf(logs) + np.log(0.01)


def test_the_numpyro_model_has_a_site_for_each_path():
    with jax.enable_x64(True):
        program = jp.bayes.numpyro_model(GP, x, y, priors={"kernel.*": dist.Gamma(2.0, 1.0)})
        density = float(log_density(program, (), {}, {"kernel.lengthscale": np.array(1.0)})[0])
    assert density == pytest.approx(GP.log_likelihood(x, y) + stats.gamma(2).logpdf(1))


def test_prior_checks_pass_a_right_prior_and_flag_wrong_ones():
    model = jp.GaussianProcess(k.RBF())
    assert jp.bayes.prior_check(model, x, y, bounds=(0, None)).passed
    narrow = {"variance": dist.LogNormal(-8, 0.1), "noise": dist.LogNormal(-8, 0.1)}
    assert "spread" in jp.bayes.prior_check(model, x, y, priors=narrow).verdict
    wide = jp.bayes.prior_check(model, x, y, priors={"variance": dist.LogNormal(7, 0.5)}, bounds=(0, None))
    assert not wide.passed and "outside the bounds" in wide.verdict


def test_evidence_matches_quadrature():
    assert jp.bayes.evidence(GP, x, y).log == pytest.approx(special.logsumexp(on_a_grid()[1]), abs=0.05)
    assert jp.bayes.bayes_factor(GP, x, y, None, {"kernel.lengthscale": dist.LogNormal(3, 0.2)}, draws=200).log > 10


def test_nuts_matches_quadrature():
    posterior = jp.bayes.sample(GP, x, y, draws=400, warmup=150)
    scales, weights = on_a_grid()
    row = posterior.summary().loc["kernel.lengthscale"]
    assert row["mean"] == pytest.approx(special.softmax(weights) @ scales, rel=0.03)
    assert row["r_hat"] < 1.05 and posterior.divergences == 0
    np.testing.assert_allclose(posterior.predict(x), 5 + np.sin(2 * x), atol=0.25)
    assert posterior.check().passed
