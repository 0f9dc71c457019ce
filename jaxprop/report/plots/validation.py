"""Plots of held-out errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxprop.errors import require
from jaxprop.numerics.predictive import normal_quantile
from jaxprop.report.plots.style import ACCENT, INK, MUTED, axes, literal
from jaxprop.uncertainty.conformal import Calibration
from jaxprop.validation.diagnostics import Curves, Scrambling
from jaxprop.validation.protocols import Evaluation
from jaxprop.validation.ranking import corrected_test, metric_ranks
from jaxprop.validation.results import SweepResult


def parity(predictions: pd.DataFrame, ax: Any = None, *, log: bool = False) -> Any:
    """Each row's first held-out `prediction` against its `true` value."""
    rows, scale = predictions.drop_duplicates("row"), "log" if log else "linear"
    ax = axes(ax, xlabel="Measured", ylabel="Predicted, held out", xscale=scale, yscale=scale)
    ends = [rows["true"].min(), rows["true"].max()]
    ax.plot(ends, ends, color=MUTED, linewidth=1)
    ax.scatter(rows["true"], rows["prediction"], s=9, color=INK, alpha=0.55, linewidths=0)
    return ax


def heat_map(table: pd.DataFrame, ax: Any = None, *, form: str = "{:.3g}", colours: str = "Blues") -> Any:
    """A table as shaded cells, each with its number."""
    ax, values = axes(ax), table.to_numpy(float)
    image = ax.imshow(values, cmap=colours, aspect="auto")
    ax.set_xticks(range(table.shape[1]), map(literal, table.columns), rotation=45, ha="right")
    ax.set_yticks(range(len(table)), map(literal, table.index))
    for (row, place), value in np.ndenumerate(values):
        dark = np.mean(image.to_rgba(value)[:3]) < 0.55
        ax.text(
            place, row, form.format(value), ha="center", va="center", fontsize=8, color="white" if dark else "black"
        )
    return ax


def rank_grid(ranking: pd.DataFrame, ax: Any = None) -> Any:
    """Each model's rank on each of the eleven metrics."""
    return heat_map(metric_ranks(ranking.set_index("model")), ax, form="{:g}", colours="Blues_r")


def errors(
    evaluations: Mapping[str, Evaluation], ax: Any = None, *, metric: str = "mae", floor: float | None = None
) -> Any:
    """Each model's mean score with a 95% interval that allows for the overlap of splits, and any noise floor."""
    ax = axes(ax, xlabel=f"Held-out {metric.upper()}", xscale="log")
    for place, found in enumerate(evaluations.values()):
        scores = found.scores[metric].to_numpy()
        mean, reach, _ = corrected_test(scores, found.test_ratio)
        ax.scatter(scores, np.full(len(scores), place), s=8, color=MUTED, alpha=0.5, linewidths=0)
        ax.errorbar(mean, place, xerr=[[min(reach, 0.9 * abs(mean))], [reach]], fmt="o", color=INK, capsize=3)
    if floor:
        ax.axvline(floor, color=ACCENT, linestyle="--", label="Noise floor")
        ax.legend(frameon=False)
    ax.set_yticks(range(len(evaluations)), map(literal, evaluations))
    ax.invert_yaxis()
    return ax


def _ticks(axis: Any, name: str, values: list[Any]) -> None:
    places = range(0, len(values), -(-len(values) // 5))
    axis.set_ticks(places, [f"{values[i]:.2g}" if isinstance(values[i], float) else literal(values[i]) for i in places])
    axis.set_label_text(literal(name))


def landscape(
    result: SweepResult, ax: Any = None, *, metric: str = "mae", part: str | None = None, statistic: str = "mean"
) -> Any:
    """A score over the grid's two longest axes, the rest at their best, with each split's optimum.

    Args:
        result: A sweep, or an evaluation's `landscape`.
        ax: Where to draw.
        metric: The score.
        part: `"validation"` or `"test"`. With one axis, both are drawn.
        statistic: The `"mean"` over splits, or their `"spread"`.
    """
    from matplotlib.colors import LogNorm

    require(result.grid.axes, "A landscape needs a grid of lists of values.")
    ax, shape, names = axes(ax), result.grid.shape, list(result.grid.axes or ())
    shown = sorted(index for index in np.argsort(shape, kind="stable")[-2:] if shape[index] > 1)
    best = np.unravel_index(result.best_index(metric, part), shape)
    where = (slice(None), *(slice(None) if index in shown else best[index] for index in range(len(shape))))
    loss = result.loss(metric, part).reshape(-1, *shape)[where]
    optima = np.unravel_index(np.nan_to_num(loss, nan=np.inf).reshape(len(loss), -1).argmin(axis=1), loss.shape[1:])
    for axis, index in zip((ax.xaxis, ax.yaxis), shown[::-1], strict=False):
        _ticks(axis, names[index], (result.grid.axes or {})[names[index]])
    if len(shown) == 1:
        for name, colour in zip(result.scored.columns, (ACCENT, INK), strict=False):
            scores = result.score(metric, name)[where]
            ax.plot(scores.mean(axis=0), color=colour, label=name.capitalize())
            ax.fill_between(
                range(scores.shape[1]), *np.quantile(scores, [0.1, 0.9], axis=0), color=colour, alpha=0.15, linewidth=0
            )
        ax.plot(optima[0], np.full(len(loss), 0.03), "|", color="black", alpha=0.4, transform=ax.get_xaxis_transform())
        ax.set_ylabel(metric.upper())
        ax.legend(frameon=False)
        return ax
    surface = loss.std(axis=0) if statistic == "spread" else loss.mean(axis=0)
    low = np.nanmin(surface)
    image = ax.imshow(
        surface,
        origin="lower",
        aspect="auto",
        norm=LogNorm(low, min(np.nanmax(surface), 10 * low)) if low > 0 else None,
    )
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, (2, len(loss)))
    ax.scatter(optima[1] + jitter[0], optima[0] + jitter[1], s=6, color="white", alpha=0.8, linewidths=0)
    bar = ax.figure.colorbar(image, ax=ax, label=f"{metric.upper()}, {statistic}", format="%.2g")
    bar.ax.yaxis.set_minor_formatter("{x:.2g}")
    return ax


def calibration(evaluations: Mapping[str, Evaluation], ax: Any = None) -> Any:
    """Measured against nominal coverage: of a model's own intervals, or else of conformal ones."""
    ax, levels = axes(ax, xlabel="Nominal coverage", ylabel="Measured coverage"), np.linspace(0.1, 0.95, 18)
    ax.plot([0, 1], [0, 1], color=MUTED, linewidth=1)
    for name, found in evaluations.items():
        rows = found.predictions.drop_duplicates("row")
        if "z" in rows:
            covered = [np.mean(rows["z"].abs() <= normal_quantile(level)) for level in levels]
        else:
            residuals = Calibration(np.abs(rows["prediction"] - rows["true"]).to_numpy())
            covered = [residuals.coverage(None, level) for level in levels]
        ax.plot(levels, covered, marker=".", label=literal(name) + ("" if "z" in rows else ", conformal"))
    ax.legend(frameon=False)
    return ax


def domain(predictions: pd.DataFrame, limit: float, ax: Any = None) -> Any:
    """The absolute held-out error against the `distance` to the nearest training row."""
    ax = axes(ax, xlabel="Distance to the nearest training row", ylabel="Absolute error", yscale="log")
    colours = np.where(predictions["distance"] <= limit, INK, ACCENT)
    ax.scatter(
        predictions["distance"],
        (predictions["prediction"] - predictions["true"]).abs(),
        s=8,
        c=colours,
        alpha=0.5,
        linewidths=0,
    )
    ax.axvline(limit, color=ACCENT, linestyle="--", label="Limit of the domain")
    ax.legend(frameon=False)
    return ax


def interpolation(curves: Curves, ax: Any = None) -> Any:
    """Predictions along one input, coloured by the distance to the training rows."""
    ax = axes(ax, xlabel=literal(curves.name), ylabel="Prediction")
    points = ax.scatter(
        np.resize(curves.values, curves.prediction.shape), curves.prediction, c=curves.distance, s=3, linewidths=0
    )
    ax.figure.colorbar(points, ax=ax, label="Distance")
    ax.text(0.03, 0.97, f"Jumps: {curves.jumps:.2f}", transform=ax.transAxes, va="top")
    return ax


def learning_curve(table: pd.DataFrame, ax: Any = None, *, metric: str = "mae") -> Any:
    """The score against the number of training rows, from `jaxprop.learning_curve`."""
    ax, by_share = (axes(ax, xlabel="Training rows", ylabel=f"Held-out {metric.upper()}"), table.groupby("share"))
    ax.errorbar(
        by_share["rows"].mean(), by_share[metric].mean(), by_share[metric].std(), marker="o", color=INK, capsize=3
    )
    return ax


def scrambling(result: Scrambling, ax: Any = None) -> Any:
    """The scores with shuffled targets, beside the real one."""
    ax = axes(ax, xlabel="Held-out score", ylabel="Shuffles")
    ax.hist(result.scrambled, color=MUTED)
    ax.axvline(result.score, color=ACCENT, label=f"Real targets (p = {result.p_value:.2g})")
    ax.legend(frameon=False)
    return ax
