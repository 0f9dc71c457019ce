"""Testing that a kernel is a kernel."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.errors import listing
from jaxprop.io.model_file import load, save
from jaxprop.kernels.base import Kernel, as_rows, bind_columns
from jaxprop.numerics.parameters import parameters, with_parameters
from jaxprop.numerics.precision import Array, eager


@dataclass(repr=False)
class KernelCheck:
    """What is wrong with a kernel, by the name of the test. It is true if nothing is."""

    failures: dict[str, str]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {why}" for name, why in self.failures.items()) or "The kernel passes every check."


@eager
def _pairwise(kernel: Kernel, X: Array) -> Array:
    return Kernel.gram(kernel, {"rows": (X, X)})


@eager
def _gradients(kernel: Kernel, X: Array) -> tuple[dict[str, Array], Array]:
    def total(values: dict[str, Array], X: Array) -> Array:
        changed = with_parameters(kernel, values)
        return jnp.sum(changed.matrix(X, X)) + jnp.sum(changed.diagonal(X))

    return jax.grad(total, argnums=(0, 1))(parameters(kernel), X)


def _gap(first: Any, second: Any) -> float:
    return float(np.abs(first - second).max() / max(np.abs(first).max(), 1e-300))


def _symmetry(kernel: Kernel, X: Array) -> str | None:
    gap = _gap(kernel(X), kernel(X).T)
    return f"k(x, z) and k(z, x) differ by up to {gap:.2g} of the largest value." if gap > 1e-8 else None


def _definiteness(kernel: Kernel, X: Array) -> str | None:
    values = np.linalg.eigvalsh((kernel(X) + kernel(X).T) / 2)
    negative = values[0] < -1e-8 * np.abs(values).max()
    return (
        f"The Gram matrix has the eigenvalue {values[0]:.3g}, so some variance would be negative." if negative else None
    )


def _finite_gradients(kernel: Kernel, X: Array) -> str | None:
    by_path, by_input = _gradients(kernel, X)
    bad = [path for path, gradient in (by_path | {"the inputs": by_input}).items() if not np.isfinite(gradient).all()]
    advice = "A square root or norm of a zero distance does that: use jaxprop.kernels.safe_sqrt."
    return f"At equal rows, the gradient is not finite for {listing(bad)}. {advice}" if bad else None


def _batch(kernel: Kernel, X: Array) -> str | None:
    gap = _gap(_pairwise(kernel, X), kernel(X))
    return f"`gram` and `pair` differ by up to {gap:.2g} of the largest value." if gap > 1e-6 else None


def _saving(kernel: Kernel, X: Array) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        save(kernel, Path(folder) / "kernel")
        same = np.array_equal(load(Path(folder) / "kernel")(X), kernel(X))
    return None if same else "The kernel gives other values after it is saved and loaded."


_CHECKS: dict[str, Callable[[Kernel, Array], str | None]] = {
    "symmetry": _symmetry,
    "positive semi-definiteness": _definiteness,
    "gradients": _finite_gradients,
    "batch against pairs": _batch,
    "saving": _saving,
}


def check_kernel(kernel: Kernel, X: Any = None) -> KernelCheck:
    """Test a kernel on up to 200 rows of `X`, or on random positive rows of three features."""
    if X is None:
        random = np.random.default_rng(0)
        X = random.random((90, 3)) * np.repeat([0.5, 2, 6], 30)[:, None]
    kernel, X = bind_columns(kernel, getattr(X, "columns", None)), as_rows(X)[:200]
    X = np.vstack([X, X[:2]])
    if not np.isfinite(kernel(X)).all():
        return KernelCheck({"values": "The Gram matrix holds NaN or infinity."})
    failures = {}
    for name, check in _CHECKS.items():
        try:
            problem = check(kernel, X)
        except Exception as error:  # whatever a user's kernel raises is a finding
            problem = f"{type(error).__name__}: {error}"
        if problem:
            failures[name] = problem
    return KernelCheck(failures)
