"""What only a fresh process can show."""

import json

import jax
import numpy as np
import pytest

import jaxprop as jp
from jaxprop import kernels as k

cpu_only = pytest.mark.skipif(jax.default_backend() != "cpu", reason="about the CPU back end")


def test_float32_input_fits_without_rdkit_and_changes_no_setting(python):
    printed = python("""
import sys
sys.modules["rdkit"] = None
import jax, numpy as np
before = dict(jax.config.values)
import jaxprop as jp
x = np.linspace(0, 5, 50, dtype=np.float32)
predicted = jp.GaussianProcess(jp.kernels.RBF()).fit(x, np.sin(x)).predict(x)
assert jax.config.values == before and jax.numpy.ones(1).dtype == np.float32
print(predicted.dtype, np.abs(predicted - np.sin(x)).max() < 1e-3)
""")
    assert printed.split() == ["float64", "True"]


@cpu_only
def test_batched_factorisations_do_not_deadlock(python):
    printed = python("""
import jax, numpy as np
from concurrent.futures import ThreadPoolExecutor
from jaxprop.numerics.gaussian import marginal_loss
from jaxprop.numerics.linalg import cholesky
A = np.random.default_rng(0).normal(size=(2, 64, 108, 108)).astype("float32")
A = A @ A.swapaxes(-1, -2) + 100 * np.eye(108, dtype="float32")
both = jax.jit(lambda a, b: jax.vmap(cholesky)(a).sum() + jax.vmap(cholesky)(b).sum())
slopes = jax.jit(jax.vmap(jax.grad(marginal_loss)))
print(sum(bool(np.isfinite(both(*A))) for _ in range(400)))
with ThreadPoolExecutor(2) as pool:
    print(sum(pool.map(lambda i: bool(np.isfinite(slopes(A[i % 2], A[0, :, 0])).all()), range(40))))
""", timeout=120)  # fmt: skip
    assert printed.split() == ["400", "40"]


@cpu_only
def test_splits_are_sharded_over_several_devices(python):
    code = """
import jax, json, numpy as np, jaxprop as jp
X = np.random.default_rng(0).random((40, 2))
y, grid = X.sum(1) ** 2, {"alpha": [0.01, 0.1]}
found = [jp.sweep(jp.KernelRidge(), X, y, cv=7, grid=grid, route=r).score("mae").ravel() for r in ("path", "held-out")]
found.append(jp.Ensemble(jp.Lasso(0.01), 5).fit(X, y).predict(X))
print(json.dumps([jax.device_count(), *np.concatenate(found)]))
"""
    one, three = (json.loads(python(code, JAX_NUM_CPU_DEVICES=count)) for count in "13")
    assert (one[0], three[0]) == (1, 3)
    np.testing.assert_allclose(three[1:], one[1:], rtol=1e-9)


def test_folds_of_unequal_size_share_one_compilation_and_leak_no_arrays():
    traces = []

    class Counted(k.RBF):
        def prepare(self, X, Z):
            traces.append(1)
            return super().prepare(X, Z)

    X = np.random.default_rng(0).random((9, 2))
    jp.KernelRidge(Counted()).fit(X, X[:, 0])
    alive = len(jax.live_arrays())
    for index in range(200):
        rows = 8 + index % 2
        jp.KernelRidge(Counted(1.0 + index), 0.1 + index).fit(X[:rows], X[:rows, 0])
    assert len(traces) == 1 and len(jax.live_arrays()) <= alive


def test_a_new_process_finds_the_checkpoint_unless_the_kernels_code_changed(python, tmp_path):
    code = """
import numpy as np, jaxprop as jp
class Own(jp.kernels.Kernel):
    def pair(self, x, z):
        return (1 + x @ z) ** %d
X = np.random.default_rng(0).random((20, 2))
for model in (jp.KernelRidge(Own()), jp.RandomForest(2)):
    jp.sweep(model, X, X.sum(1), checkpoint=%r)
"""
    found = []
    for power in (2, 2, 3):
        python(code % (power, str(tmp_path)))
        found.append(len(list(tmp_path.iterdir())))
    assert found == [2, 2, 3]
