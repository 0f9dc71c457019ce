"""Comparing kernels, and building one from sums and products."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxprop.kernels import RBF, Kernel, Linear, Periodic, RationalQuadratic, describe
from jaxprop.kernels.base import additive_terms
from jaxprop.models.base import Model
from jaxprop.models.gp import GaussianProcess
from jaxprop.validation.protocols import Evaluation, Protocol, evaluate
from jaxprop.validation.ranking import rank
from jaxprop.validation.splits import as_splits
from jaxprop.workers import thread_map


class KernelComparison(NamedTuple):
    """The ranking, and the evaluations that `jaxprop.differences` takes."""

    ranking: pd.DataFrame
    evaluations: dict[str, Evaluation]


def compare_kernels(
    kernels: Mapping[str, Any] | Sequence[Any],
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    model: Callable[[Kernel], Model] = GaussianProcess,
    **options: Any,
) -> KernelComparison:
    """Cross-validate kernels on the same splits, with hyperparameters learned again in each fold.

    Args:
        kernels: Kernels, or whole models, with or without labels.
        X: The inputs.
        y: The target.
        cv: As for `sweep`.
        model: Makes a model of a kernel, such as `lambda k: Pipeline(Standardise(), GaussianProcess(k))`.
        **options: Those of `evaluate`, such as `sigma` and `groups`.
    """
    if not isinstance(kernels, Mapping):
        names = [describe(k) if isinstance(k, Kernel) else type(k).__name__ for k in kernels]
        kernels = {
            f"{name} #{i}" if names.count(name) > 1 else name: k
            for i, (name, k) in enumerate(zip(names, kernels, strict=True))
        }
    protocol = Protocol(outer=as_splits(cv, X, y, options.get("groups")))
    models = {name: model(k) if isinstance(k, Kernel) else k for name, k in kernels.items()}
    evaluations = {name: evaluate(each, X, y, protocol=protocol, **options) for name, each in models.items()}
    return KernelComparison(rank(evaluations), evaluations)


class KernelSearch(NamedTuple):
    """The best kernel with its learned parameters, and every kernel that was tried."""

    kernel: Kernel
    history: pd.DataFrame


def _extensions(kernel: Kernel, bases: Sequence[Kernel]) -> list[Kernel]:
    terms = additive_terms(kernel)
    sums = [kernel + 0.3 * base for base in bases]
    products = [sum(terms[:i] + terms[i + 1 :], term * base) for i, term in enumerate(terms) for base in bases]
    return sums + products


def search_kernels(
    X: Any, y: Any, bases: Sequence[Kernel] | None = None, *, depth: int = 3, sigma: Any = None
) -> KernelSearch:
    """Greedily add a base kernel, or multiply a term by one, while the Bayesian information criterion falls.

    The search sees all the rows that it is given: keep test rows out of them.
    """
    bases = bases or (RBF(), Linear(), Periodic(), RationalQuadratic())
    candidates: list[Kernel] = [1.0 * base for base in bases]
    history, best, least = [], candidates[0], np.inf
    for step in range(1, depth + 1):
        fits = thread_map(lambda kernel: GaussianProcess(kernel, restarts=2).fit(X, y, sigma=sigma), candidates)
        evidence = np.array([fitted.log_marginal_likelihood for fitted in fits])
        criteria = (
            np.log(len(X)) * np.array([sum(map(np.size, fitted.parameters.values())) for fitted in fits]) - 2 * evidence
        )
        history += [(step, describe(k), *scores) for k, *scores in zip(candidates, evidence, criteria, strict=True)]
        if criteria.min() >= least:
            break
        best, least = fits[criteria.argmin()].kernel, criteria.min()
        candidates = _extensions(best, bases)
    return KernelSearch(best, pd.DataFrame(history, columns=["step", "kernel", "log_marginal_likelihood", "bic"]))
