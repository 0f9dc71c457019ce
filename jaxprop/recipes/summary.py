"""What a fit reports: the error to expect, and anything that the user should know."""

from typing import Any

import numpy as np

from jaxprop import metrics
from jaxprop.numerics.parameters import Module
from jaxprop.recipes.training import describe_skipped


def errors(y: np.ndarray, predicted: np.ndarray, log: bool) -> dict[str, float]:
    """Pooled scores of the rows that have a held-out prediction. Percentages suit a positive target only."""
    known = np.isfinite(predicted)
    names = ("rmse", "mae", "r2", "mape") if y.min() > 0 else ("rmse", "mae", "r2")
    scores = {name: float(metrics.score(name, y[known], predicted[known])) for name in names}
    if log:
        # A few of the largest values decide the plain R² of a target that spans decades.
        scores["r2_of_log"] = float(metrics.score("r2", np.log(y[known]), np.log(predicted[known])))
    return scores


def _in_words(scores: dict[str, float]) -> str:
    percent = f", mean relative error {scores['mape']:.1f}%" if "mape" in scores else ""
    of_log = f" ({scores['r2_of_log']:.3f} for the logarithm)" if "r2_of_log" in scores else ""
    return f"RMSE {scores['rmse']:.4g}, MAE {scores['mae']:.4g}{percent}, R² {scores['r2']:.3f}{of_log}"


class FitSummary(Module):
    """Printing it gives what `jaxprop fit` prints.

    Attributes:
        unit: What was held out together, such as `molecules`.
        held_out: The scores for unseen units.
        by_row: With a state, the scores for random rows, whose system is usually in training too.
        baseline: The scores of predicting the mean.
        coverage: The share of held-out rows inside their 90% interval.
        skipped: Why each unused row was left out.
        suspects: The rows that disagree most with the rest, and by how many standard deviations.
    """

    model: str
    target: str
    inputs: str
    rows: int
    unit: str
    held_out: dict[str, float]
    by_row: dict[str, float] | None
    baseline: dict[str, float]
    coverage: Any
    notes: list[str]
    skipped: dict[str, str]
    suspects: dict[str, float]

    def lines(self) -> list[str]:
        """The report, without the rows that were left out."""
        lines = [
            f"Fitted {self.model} to {self.rows:,} rows: '{self.target}' from {self.inputs}.",
            f"Held-out error, for unseen {self.unit}: {_in_words(self.held_out)}",
            *([f"Held-out error, for random rows: {_in_words(self.by_row)}"] if self.by_row else []),
            f"Mean baseline: {_in_words(self.baseline)}",
            *(
                []
                if self.coverage is None
                else [f"Coverage of the 90% intervals on held-out rows: {self.coverage:.1%}"]
            ),
            *self.notes,
            *([f"{len(self.skipped)} of the table's rows could not be used."] if self.skipped else []),
        ]
        if self.suspects:
            worst = ", ".join(f"{row} ({surprise:.1f}σ)" for row, surprise in list(self.suspects.items())[:15])
            lines.append(
                f"Suspect rows, which were discounted ({len(self.suspects)}): "
                f"{worst}{', …' * (len(self.suspects) > 15)}"
            )
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines() + describe_skipped(self.skipped))
