"""Whether simulated data look like the real data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxprop.errors import listing

_SIGNIFICANCE = 0.01
_IMPOSSIBLE_SHARE = 0.1
OUTSIDE = "share outside the bounds"


def _skew(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.mean(centred**3, axis=-1) / np.mean(centred**2, axis=-1) ** 1.5


_STATISTICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda values: values.mean(axis=-1),
    "spread": lambda values: values.std(axis=-1),
    "range": lambda values: np.ptp(values, axis=-1),
    "skew": _skew,
}


@dataclass(repr=False)
class PredictiveCheck:
    """Simulated data sets, as draws × rows, beside the observed one.

    Attributes:
        kind: `prior` or `posterior`.
        bounds: The lowest and highest values that are physically possible, or `None` for either.
    """

    kind: str
    simulated: np.ndarray
    observed: np.ndarray
    bounds: tuple[float | None, float | None] | None = None

    def statistics(self) -> dict[str, tuple[np.ndarray, float]]:
        """Each test statistic of every simulated data set, and of the observed one."""
        functions = dict(_STATISTICS)
        if self.bounds:
            low, high = (
                sign * np.inf if bound is None else bound for sign, bound in zip((-1, 1), self.bounds, strict=True)
            )
            functions[OUTSIDE] = lambda values: np.mean((values < low) | (values > high), axis=-1)
        return {
            name: (function(self.simulated), float(function(self.observed))) for name, function in functions.items()
        }

    def table(self) -> pd.DataFrame:
        """Each statistic, its simulated median and 95% range, its two-sided p-value, and whether it is flagged."""
        rows = {}
        for name, (simulated, observed) in self.statistics().items():
            tail = min(np.sum(simulated >= observed), np.sum(simulated <= observed))
            p_value = min(1.0, 2 * (tail + 1) / (len(simulated) + 1))
            lower, median, upper = np.quantile(simulated, [0.025, 0.5, 0.975])
            rows[name] = (
                observed,
                median,
                lower,
                upper,
                p_value,
                median > _IMPOSSIBLE_SHARE if name == OUTSIDE else p_value < _SIGNIFICANCE,
            )
        return pd.DataFrame.from_dict(
            rows, orient="index", columns=["observed", "median", "lower", "upper", "p_value", "flagged"]
        )

    @property
    def passed(self) -> bool:
        return not self.table()["flagged"].any()

    @property
    def verdict(self) -> str:
        flagged = self.table().query("flagged")
        if flagged.empty:
            return f"The {self.kind} produces data like these."
        faults = (
            f"{name} ({row['observed']:.3g} observed, {row['lower']:.3g} to {row['upper']:.3g} simulated)"
            for name, row in flagged.iterrows()
        )
        return f"The {self.kind} does not produce data like these. They differ in: {listing(faults)}."

    def __repr__(self) -> str:
        return self.verdict
