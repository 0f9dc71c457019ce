"""What a sweep found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxprop import metrics
from jaxprop.errors import FitError, require
from jaxprop.numerics.predictive import Predictive
from jaxprop.numerics.status import Status
from jaxprop.validation.grid import Grid, Setting
from jaxprop.validation.splits import Splits, padded_rows, widest
from jaxprop.workers import thread_map

if TYPE_CHECKING:
    import pandas as pd


class Scored(NamedTuple):
    """The rows that each split predicts: its parts side by side, each padded to one width."""

    rows: np.ndarray
    real: np.ndarray
    columns: dict[str, slice]
    y: np.ndarray
    log: bool

    @classmethod
    def of(cls, splits: Splits, y: np.ndarray, log: bool, multiple: int) -> "Scored":
        rows, real = zip(
            *(padded_rows(part, -(-widest(part) // multiple) * multiple) for part in splits.scored.values()),
            strict=True,
        )
        ends = np.cumsum([0] + [part.shape[1] for part in rows]).tolist()
        columns = {name: slice(*ends[place : place + 2]) for place, name in enumerate(splits.scored)}
        return cls(np.hstack(rows), np.hstack(real), columns, y, log)

    def only(self, where: slice) -> "Scored":
        return self._replace(rows=self.rows[where], real=self.real[where])

    def score(self, name: str, part: str, loc: np.ndarray, scale: np.ndarray | None) -> np.ndarray:
        """Splits × settings, from predictions of splits × settings × rows."""
        at = self.columns[part]
        predicted = loc[..., at] if scale is None else Predictive(loc[..., at], scale[..., at], self.log)
        real = self.real[:, None, at]
        return metrics.score(name, self.y[self.rows[:, None, at]], predicted, None if real.all() else real)


def least(loss: np.ndarray) -> np.ndarray:
    """Where the loss is least along the last axis. A setting with a failed fit is never chosen."""
    if np.isnan(loss).all(axis=-1).any():
        raise FitError("Every setting had a fit that failed, or a score that is undefined.")
    return np.nanargmin(loss, axis=-1)


@dataclass(repr=False)
class SweepResult:
    """Scores for every split and setting. A failed fit scores NaN.

    Attributes:
        grid: The settings.
        splits: The splits.
        route: How the fits were done: `refit`, `path` or `held-out`.
    """

    grid: Grid
    splits: Splits
    route: str
    scored: Scored
    arrays: dict[str, np.ndarray]

    def _shaped(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(len(flat), *self.grid.shape, *flat.shape[2:])

    @property
    def status(self) -> np.ndarray:
        """Each fit's `Status`, as splits × the grid's axes."""
        return self._shaped(self.arrays["status"])

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that are always at hand."""
        spread = "scale" in self.arrays or "test nlpd" in self.arrays
        return metrics.POINT + (metrics.DISTRIBUTION if spread else ())

    def _require_predictions(self, part: str) -> None:
        require(part in self.scored.columns, f"These splits have no '{part}' part.")
        require("loc" in self.arrays, "This sweep was too large to keep its predictions: pass keep_predictions=True.")

    def score(self, metric: str, part: str = "test") -> np.ndarray:
        """A metric of the `"test"` or `"validation"` rows, as splits × the grid's axes."""
        name = metrics.check_name(metric)
        if f"{part} {name}" not in self.arrays:
            self._require_predictions(part)
            loc, scale = self.arrays["loc"], self.arrays.get("scale")
            step = max(1, 2**19 // loc[0].size)

            def piece(start: int) -> np.ndarray:
                at = slice(start, start + step)
                return self.scored.only(at).score(name, part, loc[at], None if scale is None else scale[at])

            self.arrays[f"{part} {name}"] = np.concatenate(thread_map(piece, range(0, len(loc), step)))
        return self._shaped(self.arrays[f"{part} {name}"]).copy()

    def loss(self, metric: str = "mae", part: str | None = None) -> np.ndarray:
        """Splits × settings, lower being better. The part is validation if there is one."""
        part = part or list(self.scored.columns)[-1]
        return metrics.as_loss(metric, self.score(metric, part)).reshape(len(self.splits), -1)

    def best_index(self, metric: str = "mae", part: str | None = None) -> int:
        return int(least(self.loss(metric, part).mean(axis=0)))

    def best(self, metric: str = "mae", part: str | None = None) -> Setting:
        """The setting with the best mean score. That score is optimistic: `evaluate` gives a fair one."""
        return self.grid.settings[self.best_index(metric, part)]

    def edges(self, metric: str = "mae", part: str | None = None) -> list[str]:
        """The parameters whose best value lies at an end of the grid, which may be too narrow."""
        return self.grid.edges(self.best_index(metric, part))

    def predictions(self, setting: Any = 0, part: str = "test") -> "pd.DataFrame":
        """A row for each prediction at a setting, given by its place in the grid, or by one for each split."""
        import pandas as pd

        self._require_predictions(part)
        at = self.scored.columns[part]
        split, column = np.nonzero(self.scored.real[:, at])
        place = (split, np.broadcast_to(setting, len(self.splits))[split], column + at.start)
        rows, loc = self.scored.rows[split, place[2]], self.arrays["loc"][place]
        table = pd.DataFrame({"split": split, "row": rows, "true": self.scored.y[rows], "prediction": loc})
        if "scale" in self.arrays:
            predicted = Predictive(loc, self.arrays["scale"][place], self.scored.log)
            lower, upper = predicted.interval()
            table = table.assign(
                prediction=predicted.median,
                std=predicted.std,
                lower=lower,
                upper=upper,
                z=predicted.standardise(self.scored.y[rows]),
            )
        return table

    def to_frame(self, metrics: Any = None) -> "pd.DataFrame":
        """A row for each split and setting, with its status and scores."""
        import pandas as pd

        count = len(self.grid.settings)
        settings = pd.DataFrame(self.grid.settings, index=range(count))
        table = settings.iloc[np.tile(np.arange(count), len(self.splits))].reset_index(drop=True)
        table.insert(0, "split", np.repeat(np.arange(len(self.splits)), count))
        table["status"] = pd.Categorical.from_codes(
            self.arrays["status"].ravel(), pd.Index([s.name.lower() for s in Status])
        )
        for part in self.scored.columns:
            for name in [metrics] if isinstance(metrics, str) else metrics or self.metrics:
                table[name if part == "test" else f"{part}_{name}"] = self.score(name, part).ravel()
        return table

    def summary(self) -> "pd.DataFrame":
        """A row for each setting, with its mean test scores and how many of its fits failed."""
        import pandas as pd

        means = {name: self.score(name).mean(axis=0).ravel() for name in self.metrics}
        failed = np.sum(self.arrays["status"] == Status.FAILED, axis=0)
        return pd.DataFrame(self.grid.settings, index=range(len(failed))).assign(failed=failed, **means)

    def __repr__(self) -> str:
        failed = int(np.sum(self.status == Status.FAILED))
        return (
            f"SweepResult({len(self.splits)} splits × {len(self.grid.settings)} settings, route={self.route!r}, "
            f"failed={failed})"
        )
