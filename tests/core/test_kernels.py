import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import kernels as reference
from sklearn.metrics.pairwise import polynomial_kernel

import jaxprop as jp
from jaxprop import kernels as k

random = np.random.default_rng(1)
COUNTS = random.poisson(1.5, (14, 12)).astype(float)
SCALES = random.uniform(2, 5, 12)


class Cauchy(k.Kernel):
    width: jax.Array = k.parameter(1.0)

    def pair(self, x, z):
        return 1 / (1 + jnp.sum((x - z) ** 2) / self.width**2)


@pytest.mark.parametrize("features", [3, 12])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (k.RBF(2.0), reference.RBF(2.0)),
        (k.Matern12(2.0), reference.Matern(2.0, nu=0.5)),
        (k.Matern32(2.0), reference.Matern(2.0, nu=1.5)),
        (k.Matern52(2.0), reference.Matern(2.0, nu=2.5)),
        (k.RationalQuadratic(2.0, 0.7), reference.RationalQuadratic(2.0, 0.7)),
        (k.Linear() + 4.0, reference.DotProduct(2.0)),
        (k.Polynomial(3, 1.5, 2.0), lambda X, Z: polynomial_kernel(X, Z, 3, 0.25, 1.5)),
        (2.0 * k.RBF(3.0) * k.Linear(), 2.0 * reference.RBF(3.0) * reference.DotProduct(0)),
    ],
)
def test_matches_scikit_learn(ours, theirs, features):
    X = COUNTS[:, :features]
    np.testing.assert_allclose(ours(X, X[:5]), theirs(X, X[:5]), rtol=1e-10)


def test_a_length_scale_for_each_feature_and_periodic():
    np.testing.assert_allclose(k.Matern52(SCALES)(COUNTS), reference.Matern(SCALES, nu=2.5)(COUNTS), rtol=1e-10)
    np.testing.assert_allclose(k.Periodic(0.8, 2.3)(COUNTS[:, :1]), reference.ExpSineSquared(0.8, 2.3)(COUNTS[:, :1]))
    with pytest.raises(jp.InputError, match="12 length scales for 3"):
        k.RBF(SCALES)(COUNTS[:, :3])


def test_similarities_follow_their_definitions():
    a, b = COUNTS[:, None], COUNTS[None]
    np.testing.assert_allclose(k.MinMax()(COUNTS), np.minimum(a, b).sum(-1) / np.maximum(a, b).sum(-1))
    np.testing.assert_allclose(k.Tanimoto()(COUNTS > 1), ((a > 1) & (b > 1)).sum(-1) / ((a > 1) | (b > 1)).sum(-1))
    assert k.Tanimoto()(np.zeros((1, 4))) == k.MinMax()(np.zeros((1, 4))) == 1


def test_distances_survive_a_large_offset():
    np.testing.assert_allclose(k.Matern12(3.0)(COUNTS + 1e8), k.Matern12(3.0)(COUNTS), rtol=1e-9)


def test_warps():
    np.testing.assert_allclose(k.LogWarp(k.RBF(), 2.0)(COUNTS), k.RBF()(np.log2(1 + COUNTS)))
    np.testing.assert_allclose(k.ShiftedLogWarp(k.RBF(), 1.0)(COUNTS), k.RBF()(np.log2(1 + COUNTS)))
    stepped = k.MonotoneWarp(k.Linear(), steps=[1.0, 0.5, 0.25])(np.arange(6.0), [1.0])
    np.testing.assert_allclose(stepped[:, 0], [0, 1, 1.5, 1.75, 2, 2.25])


@pytest.mark.parametrize(
    "kernel",
    [
        k.RBF(SCALES) + k.Matern12(3.0) * k.Matern32(SCALES) + k.Matern52(2.0) + k.White(0.1),
        k.Matern12(SCALES) + k.RationalQuadratic(3.0) + k.Periodic(3.0, 2.5) + k.Linear(SCALES) + k.Polynomial(),
        k.Tanimoto() * k.MinMax().on(slice(2, 8)) + k.MinMax().on(0, 5),
        k.LogWarp(k.RBF()) + k.ShiftedLogWarp(k.Matern32(2.0)) + k.MonotoneWarp(k.RBF(2.0)) + Cauchy(),
    ],
)
def test_built_in_kernels_pass_every_check(kernel):
    assert jp.check_kernel(kernel, COUNTS).failures == {}


@pytest.mark.parametrize("kind", [k.Matern32, k.Matern52])
def test_hand_written_gradients_match_differences(kind):
    with jax.enable_x64(True):
        total = jax.jit(lambda scales, X: jnp.sum(kind(scales).matrix(X, COUNTS[:5]) ** 2))
        by_scale, by_input = jax.grad(total, (0, 1))(SCALES, COUNTS)
        step = 1e-6 * random.normal(size=(15, 12))
        change = total(SCALES + step[0], COUNTS + step[1:]) - total(SCALES - step[0], COUNTS - step[1:])
        assert float(change / 2) == pytest.approx(float(by_scale @ step[0] + jnp.sum(by_input * step[1:])), rel=1e-6)


class Lopsided(k.Kernel):
    def pair(self, x, z):
        return jnp.exp(-jnp.sum((x - 2 * z) ** 2))


class Boxcar(k.Kernel):
    def pair(self, x, z):
        return jnp.where(jnp.sum((x - z) ** 2) < 1, 1.0, 0.0)


class BareNorm(k.Kernel):
    def pair(self, x, z):
        return jnp.exp(-jnp.linalg.norm(x - z))


class WrongBatch(Cauchy):
    def gram(self, prepared):
        return 2 * super().gram(prepared)


class HoldsCode(Cauchy):
    function: object = k.setting(lambda: None)


@pytest.mark.parametrize(
    ("kernel", "failure"),
    [
        (Lopsided(), "symmetry"),
        (Boxcar(), "positive semi-definiteness"),
        (BareNorm(), "gradients"),
        (WrongBatch(), "batch against pairs"),
        (HoldsCode(), "saving"),
    ],
)
def test_check_kernel_names_each_fault(kernel, failure):
    check = jp.check_kernel(kernel)
    assert not check and failure in check.failures


def test_columns_by_name_and_block():
    frame = pd.DataFrame(COUNTS[:, :4], columns=["T", "fp.0", "fp.1", "P"])
    expected = k.MinMax()(COUNTS[:, 1:3]) * k.RBF()(COUNTS[:, [3, 0]])
    np.testing.assert_allclose((k.MinMax().on("fp") * k.RBF().on("P", "T"))(frame), expected)
    with pytest.raises(jp.InputError, match="no column 'rho'.*fp.0"):
        k.RBF().on("rho")(frame)


def test_parameter_paths():
    kernel = 2.0 * k.RBF().on(0) + k.ShiftedLogWarp(k.Matern32())
    assert set(jp.parameters(kernel)) == {"0.variance", "0.lengthscale", "1.knee", "1.lengthscale"}
    assert jp.parameters(jp.with_parameters(kernel, {"1.knee": 3}))["1.knee"] == 3
    with pytest.raises(jp.InputError, match="above 0"):
        jp.with_parameters(kernel, {"1.knee": -1})


def test_a_users_kernel_fits_sweeps_and_saves(problem, tmp_path):
    X, y, new = problem
    fitted = jp.GaussianProcess(Cauchy()).fit(X, y)
    assert fitted.kernel.width != 1
    jp.save(fitted, tmp_path / "model")
    np.testing.assert_array_equal(jp.load(tmp_path / "model").predict(new), fitted.predict(new))
    scores = jp.sweep(jp.KernelRidge(Cauchy(), 0.01), X, y, grid={"kernel.width": [0.01, 1]}).score("mae").mean(0)
    assert scores[1] < 0.3 * scores[0]


def test_comparison_and_search_find_the_structure():
    x = np.linspace(0, 6, 48)
    y = np.sin(2 * np.pi * x) + 0.5 * x + 0.05 * np.random.default_rng(0).normal(size=48)
    found = jp.search_kernels(x, y, [k.Linear(), k.Periodic()], depth=2)
    periods = [value for path, value in jp.parameters(found.kernel).items() if path.endswith("period")]
    assert isinstance(found.kernel, k.Sum) and min(periods) == pytest.approx(1, abs=0.01)
    assert jp.compare_kernels({"linear": k.Linear(), "found": found.kernel}, x, y).ranking["model"][0] == "found"
