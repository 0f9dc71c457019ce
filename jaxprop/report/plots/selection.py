"""Plots of the LASSO's choice of features."""

from typing import Any

import numpy as np
import pandas as pd

from jaxprop.recipes.selection import Coefficients, FeatureCurve, PenaltyChoice
from jaxprop.report.plots.style import ACCENT, INK, axes, literal


def penalty(choice: PenaltyChoice, ax: Any = None) -> Any:
    """The validation error against the penalty, for each resampling scheme."""
    ax = axes(ax, xlabel="Penalty λ", ylabel="Validation MSE", xscale="log", yscale="log")
    for name, errors in choice.errors.items():
        ax.plot(choice.alphas, errors.mean(axis=0), label=name)
    ax.axvline(choice.alpha, color="black", linestyle="--", linewidth=1)
    ax.legend(frameon=False)
    return ax


def coefficients(found: Coefficients, ax: Any = None, *, count: int = 15) -> Any:
    """The leading features' bootstrap means and 95% intervals, each labelled with its selection frequency."""
    ax, table = axes(ax, xlabel="Standardised coefficient"), found.table().head(count)
    ax.hlines(range(len(table)), table["lower"], table["upper"], color=INK)
    ax.plot(table["mean"], range(len(table)), "o", color=INK)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.set_yticks(range(len(table)), [f"{literal(name)} ({share:.0%})" for name, share in table["frequency"].items()])
    ax.invert_yaxis()
    return ax


def feature_curve(curve: FeatureCurve, ax: Any = None) -> Any:
    """The validation error against the number of features."""
    ax = axes(ax, xlabel="Features", ylabel="Validation MSE", yscale="log")
    ax.plot(np.arange(curve.errors.shape[1]) + 1, curve.errors.mean(axis=0), marker=".", color=INK)
    ax.axvline(curve.count, color=ACCENT, linestyle="--", label=f"{curve.count} kept")
    ax.legend(frameon=False)
    return ax


def coefficient_paths(paths: pd.DataFrame, ax: Any = None) -> Any:
    """Each column of `jaxprop.coefficient_paths` against the penalty."""
    ax = axes(ax, xlabel="Penalty λ", ylabel="Standardised coefficient", xscale="log")
    ax.plot(paths.index, paths.to_numpy(), label=[literal(name) for name in paths.columns])
    ax.legend(frameon=False, fontsize=7)
    return ax
