"""The validation protocols for small data: nested CV, KFS-CV and SS-CV."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxprop import metrics
from jaxprop.errors import require
from jaxprop.models.base import Model
from jaxprop.models.data import Data
from jaxprop.validation.grid import Grid, GridLike, Setting
from jaxprop.validation.results import SweepResult, least
from jaxprop.validation.splits import KFold, Shuffle, Splits, as_splits, nest
from jaxprop.validation.sweep import as_model, run_sweep
from jaxprop.validation.tuning import candidates


@dataclass(frozen=True)
class Protocol:
    """How settings are chosen and the error is estimated. The same protocol gives every model the same splits.

    Args:
        name: `"nested"` refits the chosen setting to each outer training part. `"kfs"` scores the inner
            folds' models on the test part. `"ss"` has one validation part in each 60/20/20 shuffle.
        repeats: Repeats of five folds for `nested` (2 by default), or shuffles for the others (30 and 100).
        folds: The inner folds: 3 by default for `nested`, and 5 for `kfs`.
        selection: `"nested"` chooses within each repeat. `"pooled"` chooses once, over all repeats, whose
            validation rows are other repeats' test rows; its error is optimistic.
        metric: What to choose by.
        seed: The source of the splits.
        outer: Any `cv`, in place of the default outer splits.
    """

    name: str = "nested"
    repeats: int | None = None
    folds: int | None = None
    selection: str = "nested"
    metric: str = "mae"
    seed: int = 0
    outer: Any = None

    def __post_init__(self) -> None:
        require(self.name in ("nested", "kfs", "ss"), f"The protocol is nested, kfs or ss, not '{self.name}'.")
        require(self.selection in ("nested", "pooled"), f"The selection is nested or pooled, not '{self.selection}'.")
        metrics.check_name(self.metric)

    def splits(self, data: Data) -> tuple[Splits, Splits]:
        """The outer splits, and the splits with a validation part that lie within them."""
        defaults = {
            "nested": KFold(5, self.repeats or 2, self.seed),
            "kfs": Shuffle(self.repeats or 30, seed=self.seed),
            "ss": Shuffle(self.repeats or 100, validation=0.2, seed=self.seed),
        }
        outer = as_splits(defaults[self.name] if self.outer is None else self.outer, data.X, data.y, data.groups)
        if self.name == "ss" and outer.validation is not None:
            return outer, outer
        folds = self.folds or {"nested": 3, "kfs": 5, "ss": 4}[self.name]
        inner = nest(outer, folds, data.groups, self.seed)
        return outer, inner[::folds] if self.name == "ss" else inner


@dataclass(repr=False)
class Evaluation:
    """A model's held-out error under a protocol.

    Attributes:
        scores: A row for each outer split, and a column for each metric.
        predictions: The test rows of each outer split.
        chosen: The setting that each outer split chose.
        landscape: Validation and test scores over the grid, if there was a choice to make.
        outer: The outer splits.
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    chosen: list[Setting]
    landscape: SweepResult | None
    outer: Splits

    @property
    def test_ratio(self) -> float:
        """Test rows for each training row, which measures how much the splits overlap."""
        return float(self.outer.test.sum() / np.count_nonzero(self.outer.train))

    def summary(self) -> pd.DataFrame:
        """Each metric's mean, its variance over splits, and the mean's standard error given their overlap."""
        variance = self.scores.var(skipna=False)
        error = np.sqrt(variance * (1 / len(self.scores) + self.test_ratio))
        return pd.DataFrame({"mean": self.scores.mean(skipna=False), "variance": variance, "standard_error": error})

    def __repr__(self) -> str:
        means = self.scores.mean(skipna=False)
        return f"Evaluation({len(self.scores)} splits, mae={means['mae']:.4g}, rmse={means['rmse']:.4g})"


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    protocol: Protocol | str = "nested",
    grid: GridLike = None,
    draws: int | None = None,
    sigma: Any = None,
    groups: Any = None,
    **options: Any,
) -> Evaluation:
    """Estimate a model's error, choosing its settings without the test rows.

    Args:
        model: A jaxprop model or a scikit-learn regressor.
        X: The inputs.
        y: The target.
        protocol: A `Protocol`, or its name.
        grid: The settings to choose from; by default `search_space`, and `{}` for none.
        draws: If given, only this many random settings are tried.
        sigma: Each row's standard error.
        groups: Labels of the rows that no inner or outer split may divide.
        **options: Those of `sweep`, such as `executor`.
    """
    protocol = Protocol(protocol) if isinstance(protocol, str) else protocol
    model, data = as_model(model).bind(X, y, sigma, None, groups)
    outer, inner = protocol.splits(data)
    settings = candidates(model, data.take(np.flatnonzero(outer.train[0])), grid, draws, protocol.seed)
    options = {"seed": protocol.seed, **options}
    choice, landscape = np.zeros(len(outer), int), None
    if len(settings.settings) > 1:
        landscape = run_sweep(model, data, inner, settings, **options)
        loss = (
            landscape.loss(protocol.metric, "validation").reshape(len(outer), -1, len(settings.settings)).mean(axis=1)
        )
        choice[:] = least(loss.mean(axis=0) if protocol.selection == "pooled" else loss)
    if protocol.name == "nested":
        scores, predictions = _refit(model, data, outer, settings, choice, options)
    else:
        scores, predictions = _at_choice(landscape or run_sweep(model, data, inner, settings, **options), choice)
    return Evaluation(scores, predictions, [settings.settings[index] for index in choice], landscape, outer)


def _at_choice(result: SweepResult, choice: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test scores at each outer split's setting, averaged over its inner models, and their predictions."""
    count, per_outer = len(result.splits), len(result.splits) // len(choice)
    each = np.repeat(choice, per_outer)
    scores = {name: result.score(name).reshape(count, -1)[np.arange(count), each] for name in result.metrics}
    table = pd.DataFrame({name: values.reshape(-1, per_outer).mean(axis=1) for name, values in scores.items()})
    if "loc" not in result.arrays:
        return table, pd.DataFrame(columns=["split", "row", "true", "prediction"])
    predictions = result.predictions(each)
    return table, predictions.assign(split=predictions["split"] // per_outer)


def _refit(
    model: Model, data: Data, outer: Splits, grid: Grid, choice: np.ndarray, options: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    distinct, which = np.unique(choice, return_inverse=True)
    outer = Splits(outer.train, outer.test)
    if model.traceable and model.work(*data.X.shape).microseconds * len(distinct) * len(outer) < 3e6:
        # Fitting every chosen setting to every split is quicker than compiling for each one's share.
        return _at_choice(
            run_sweep(model, data, outer, Grid.of([grid.settings[i] for i in distinct]), **options), which
        )
    scores, predictions = [], []
    for place, index in enumerate(distinct):
        own = np.flatnonzero(which == place)
        result = run_sweep(model, data, outer[own], Grid.of([grid.settings[index]]), **options)
        table, predicted = _at_choice(result, np.zeros(len(own), int))
        scores.append(table.set_axis(own))
        predictions.append(predicted.assign(split=own[predicted["split"].to_numpy(int)]))
    return pd.concat(scores).sort_index(), pd.concat(predictions).sort_values(["split", "row"], ignore_index=True)
