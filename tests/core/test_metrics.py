import jax
import numpy as np
import pytest
from scipy import integrate, stats
from sklearn import metrics as reference

import jaxprop as jp
from jaxprop.metrics import POINT, PROTOCOL, irreducible_error, score


@pytest.mark.parametrize("seed", range(4))
def test_point_metrics(seed):
    random = np.random.default_rng(seed)
    y, predicted = random.uniform(1, 2, (2, 20 + seed))
    e = predicted - y
    r = 100 * e / y
    expected = [f(v) for v in (e, r, abs(e), abs(r), e**2) for f in (np.mean, np.median)] + [
        reference.r2_score(y, predicted)
    ]
    np.testing.assert_allclose([score(name, y, predicted) for name in PROTOCOL], expected)
    assert score("RMSE", y, predicted) == pytest.approx(reference.root_mean_squared_error(y, predicted))
    assert score("within_7.5", y, predicted) == np.mean(abs(r) <= 7.5)
    where = random.random(len(y)) < 0.7
    for name in POINT:
        assert score(name, y, predicted, where) == pytest.approx(score(name, y[where], predicted[where]))
        assert np.isnan(score(name, y, np.r_[np.nan, predicted[1:]]))
    assert jax.jit(lambda p: score("medape", y, p))(predicted) == pytest.approx(np.median(abs(r)), rel=1e-5)


@pytest.mark.parametrize("log", [False, True])
def test_distribution_metrics(log):
    predicted, y = jp.Predictive(np.array([0.4]), np.array([0.3]), log), np.array([1.1])
    law = stats.lognorm(0.3, scale=np.exp(0.4)) if log else stats.norm(0.4, 0.3)
    crps = integrate.quad(lambda x: law.cdf(x) ** 2, -5, 1.1)[0] + integrate.quad(lambda x: law.sf(x) ** 2, 1.1, 20)[0]
    assert score("crps", y, predicted) == pytest.approx(crps, rel=1e-6)
    assert score("nlpd", y, predicted) == pytest.approx(-law.logpdf(1.1))
    assert score("coverage", y, predicted) == (law.ppf(0.05) <= 1.1 <= law.ppf(0.95))
    np.testing.assert_allclose(
        np.ravel([predicted.mean, predicted.std, *predicted.interval(0.8)]), [law.mean(), law.std(), *law.interval(0.8)]
    )


def test_irreducible_error_is_what_noise_alone_gives():
    random = np.random.default_rng(0)
    y, sigma = random.uniform(5, 10, 200_000), random.uniform(0.05, 0.2, 200_000)
    floor = irreducible_error(y, sigma)
    for name in ("mse", "mae", "mape"):
        assert floor[name] == pytest.approx(score(name, y, y + sigma * random.normal(size=len(y))), rel=0.01)
