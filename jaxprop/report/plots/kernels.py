"""Plots for designing a kernel."""

from typing import Any

import numpy as np

from jaxprop.kernels.base import Kernel, Mapped, additive_terms, as_rows, describe
from jaxprop.models.gp_fitted import FittedGP
from jaxprop.numerics.precision import eager
from jaxprop.report.plots.style import ACCENT, INK, MUTED, axes, literal
from jaxprop.uncertainty.checks import PredictiveCheck


def prior_draws(kernel: Kernel, X: Any, ax: Any = None, *, count: int = 6, along: int = 0, seed: int = 0) -> Any:
    """Functions drawn from the kernel at the rows of `X`, against one of its columns."""
    ax, x = axes(ax, xlabel="Input", ylabel="Prior draws"), as_rows(X)[:, along]
    values, vectors = np.linalg.eigh(kernel(X))
    draws = (vectors * np.sqrt(values.clip(0))) @ np.random.default_rng(seed).normal(size=(len(x), count))
    ax.plot(np.sort(x), draws[np.argsort(x)], linewidth=1)
    return ax


def gram(kernel: Kernel, X: Any, ax: Any = None) -> Any:
    """The Gram matrix, in the order of the rows."""
    ax = axes(ax, xlabel="Row", ylabel="Row")
    ax.figure.colorbar(ax.imshow(kernel(X)), ax=ax, label="Covariance")
    return ax


def warp(kernel: Mapped, ax: Any = None, *, most: int = 20) -> Any:
    """What a warp makes of the counts from 0 to `most`, in units of its first step."""
    counts = np.arange(most + 1.0)
    warped = eager(lambda kernel, X: kernel.transform(X))(kernel, counts[:, None])[:, 0]
    ax = axes(ax, xlabel="Count", ylabel="Warped count")
    ax.plot(counts, (warped - warped[0]) / (warped[1] - warped[0]), marker=".", label=type(kernel).__name__)
    ax.legend(frameon=False)
    return ax


def term_shares(fitted: FittedGP, X: Any, ax: Any = None) -> Any:
    """Each additive term's share of the variance of the predictions at `X`."""
    terms = fitted.predict_terms(X)
    terms = terms - terms.mean(axis=0)
    total = terms.sum(axis=1)
    ax = axes(ax, xlabel="Share of the predictions' variance")
    ax.barh(
        range(terms.shape[1]),
        total @ terms / (total @ total),
        color=INK,
        tick_label=[literal(describe(k)) for k in additive_terms(fitted.kernel)],
    )
    ax.invert_yaxis()
    return ax


def predictive_check(check: PredictiveCheck, ax: Any = None, *, statistic: str | None = None) -> Any:
    """One statistic's simulated distribution; or by default, simulated data sets' quantiles beside the real ones."""
    if statistic is None:
        ax, shares = axes(ax, xlabel="Quantile", ylabel="Target"), np.linspace(0, 1, len(check.observed))
        ax.plot(shares, np.sort(check.simulated[:40], axis=1).T, color=MUTED, linewidth=0.6, alpha=0.6)
        ax.plot(shares, np.sort(check.observed), color=ACCENT, linewidth=2, label="Observed")
    else:
        ax, (simulated, observed) = (
            axes(ax, xlabel=statistic.capitalize(), ylabel="Simulations"),
            check.statistics()[statistic],
        )
        ax.hist(simulated, bins=40, range=tuple(np.quantile(simulated, [0.005, 0.995])), color=MUTED)
        ax.axvline(observed, color=ACCENT, label="Observed")
    ax.legend(frameon=False)
    return ax
