"""Ranking models, and telling whether their differences are real."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxprop import metrics
from jaxprop.errors import require
from jaxprop.validation.protocols import Evaluation


def metric_ranks(means: pd.DataFrame) -> pd.DataFrame:
    """Each model's rank on each of the eleven metrics that is defined for some model. A failure ranks last."""
    losses = pd.DataFrame({name: metrics.as_loss(name, means[name]) for name in metrics.PROTOCOL})
    return losses.replace([np.inf, -np.inf], np.nan).dropna(axis=1, how="all").rank(na_option="bottom")


def rank(evaluations: Mapping[str, Evaluation]) -> pd.DataFrame:
    """A row for each model, best first by its mean rank over the eleven metrics, with its mean scores."""
    means = pd.DataFrame({name: found.scores.mean(skipna=False) for name, found in evaluations.items()}).T
    means = means[[name for name in metrics.POINT + metrics.DISTRIBUTION if name in means]]
    means.insert(0, "mean_rank", metric_ranks(means).mean(axis=1))
    return means.sort_values(["mean_rank", "mae"]).rename_axis("model").reset_index()


def corrected_test(difference: Any, test_ratio: float, level: float = 0.95) -> tuple[Any, Any, Any]:
    """The mean of paired differences, half the width of its interval, and its p-value (Nadeau-Bengio).

    Splits share rows, so the mean's variance never falls below `test_ratio` times that of one split.
    """
    from scipy.stats import t

    count = np.shape(difference)[-1]
    mean, freedom = np.mean(difference, axis=-1), count - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.sum((difference - mean[..., None]) ** 2, axis=-1) / np.float64(count - 1)
        error = np.sqrt(variance * (1 / count + test_ratio))
        p_value = np.where(mean == 0, 1.0, 2 * t.sf(np.abs(mean) / error, freedom))
    return mean, error * t.ppf((1 + level) / 2, freedom), p_value


def holm(p_values: Any) -> np.ndarray:
    """P-values adjusted for testing all of them. An undefined one counts as 1."""
    values = np.nan_to_num(np.asarray(p_values, float), nan=1.0)
    order = np.argsort(values)
    adjusted = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def differences(
    evaluations: Mapping[str, Evaluation], metric: str = "mae", margin: float = 0.05, alpha: float = 0.05
) -> pd.DataFrame:
    """Compare each pair of models that were evaluated on the same splits.

    Args:
        evaluations: The models' evaluations, by name.
        metric: The loss to compare. A negative `difference` favours `first`.
        margin: Differences within this share of the lower loss are of no practical weight.
        alpha: The chance of a false claim among all the pairs.
    """
    losses = {name: metrics.as_loss(metric, found.scores[metric].to_numpy()) for name, found in evaluations.items()}
    rows = []
    for first, second in itertools.combinations(evaluations, 2):
        one, other = evaluations[first], evaluations[second]
        require(np.array_equal(one.outer.test, other.outer.test), f"{first} and {second} had different splits.")
        paired = losses[first] - losses[second]
        mean, reach, p_value = corrected_test(paired, one.test_ratio, 1 - alpha)
        spread = np.sqrt((losses[first].var() + losses[second].var()) / 2)
        limit = margin * min(abs(losses[first].mean()), abs(losses[second].mean()))
        effect = mean / spread if spread > 0 else np.nan
        rows.append(
            (first, second, mean, mean - reach, mean + reach, effect, float(p_value), abs(mean) + reach < limit)
        )
    columns = ["first", "second", "difference", "lower", "upper", "effect_size", "p_value", "equivalent"]
    table = pd.DataFrame(rows, columns=columns)
    table["p_holm"] = holm(table["p_value"])
    real = table["p_holm"] < alpha
    cases = [table.pop("equivalent").astype(bool), real & (table["difference"] < 0), real]
    return table.assign(verdict=np.select(cases, ["equivalent", "first is better", "second is better"], "undecided"))
