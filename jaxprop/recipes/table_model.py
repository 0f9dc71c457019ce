"""A fitted model that predicts from a table's raw cells."""

from collections import defaultdict
from typing import Any

import equinox as eqx
import numpy as np
import pandas as pd

from jaxprop.errors import InputError, listing
from jaxprop.files import PathLike
from jaxprop.io.model_file import save
from jaxprop.io.tables import matching_columns
from jaxprop.models.wrappers import inside
from jaxprop.numerics.parameters import Module, replace
from jaxprop.numerics.predictive import Predictive
from jaxprop.recipes.applicability import Applicability
from jaxprop.recipes.design import Design
from jaxprop.recipes.gp_wp import FittedGPWP
from jaxprop.recipes.inputs import Inputs
from jaxprop.recipes.lasso_mlp import FittedLassoMLP
from jaxprop.recipes.summary import FitSummary
from jaxprop.recipes.training import as_table

_CHUNK_ROWS = 8192
OUTPUTS = ("prediction", "std", "lower", "upper", "in_domain", "note")


class TableModel(Module):
    """What `jaxprop.fit` returns and `jaxprop fit` saves.

    Attributes:
        fitted: The model inside, which takes the cleaned inputs or the design's matrix.
        summary: What was fitted, and the error to expect.
        complete: Which columns of the design were never missing in training.
        cation: In a model of salts, the component that holds the cations.
    """

    target: str = eqx.field(static=True)
    inputs: Inputs
    design: Design | None = eqx.field(repr=False)
    fitted: Any = eqx.field(repr=False)
    applicability: Applicability = eqx.field(repr=False)
    summary: FitSummary = eqx.field(repr=False)
    complete: np.ndarray | None = eqx.field(repr=False)
    cation: str | None = eqx.field(static=True, repr=False)

    def save(self, path: PathLike) -> None:
        save(self, path)

    def predict(self, table: Any, *, explain: bool = False) -> pd.DataFrame:
        """Every row of a DataFrame or file, in order, followed by what was predicted for it.

        The new columns are `prediction`, `std`, `lower` and `upper` (a 90% interval for a new measurement),
        `in_domain`, and a `note` that says why a row has no value or lies outside the domain. With
        `explain`, the nearest training systems and each term's share follow.
        """
        table = as_table(table, self.inputs.columns)
        frame, problems = self.inputs.read(table)
        usable = frame.iloc[problems.usable(len(table))]
        parts = [
            self.assess(usable[start : start + _CHUNK_ROWS], explain)[0]
            for start in range(0, max(len(usable), 1), _CHUNK_ROWS)
        ]
        found = pd.concat(parts).reindex(range(len(table)))
        notes = found["note"].astype(object)
        notes.iloc[list(problems)] = ["; ".join(reasons) for reasons in problems.values()]
        found = found.assign(in_domain=found["in_domain"].eq(True), note=notes)
        names = list(table.columns)
        for name in found.columns:
            for place in matching_columns(table, name):
                # The table's own column of that name is kept, under another.
                while names[place] == table.columns[place] or names.count(names[place]) > 1:
                    names[place] = f"{names[place]}_input"
        return pd.concat([table.set_axis(names, axis=1).reset_index(drop=True), found], axis=1).set_axis(table.index)

    def assess(self, frame: pd.DataFrame, explain: bool = False) -> tuple[pd.DataFrame, Predictive]:
        """The output columns, and the distributions, for cleaned inputs."""
        X = frame if self.design is None else self.design.matrix(frame)
        objections = self.applicability.objections(frame) if len(frame) else {}
        remarks, able = self._remarks(X, objections)
        predicted, lower, upper = self.fitted.distribution_and_interval(X[able])
        values = dict(zip(OUTPUTS, (predicted.median, predicted.std, lower, upper), strict=False))
        found = pd.DataFrame(values, frame.index[able]).reindex(frame.index)
        notes = np.full(len(frame), "", object)
        for row in {*objections, *remarks}:
            notes[row] = "; ".join([*remarks.get(row, ()), *objections.get(row, ())])
        found = found.assign(in_domain=able & ~np.isin(np.arange(len(frame)), list(objections)), note=notes)
        if explain and able.any():
            found = found.join(self._explain(X[able]))
        loc, scale = np.full((2, len(frame)), np.nan)
        loc[able], scale[able] = predicted.loc, predicted.scale
        return found, replace(predicted, loc=loc, scale=scale)

    def _remarks(self, X: pd.DataFrame, objections: dict[Any, list[str]]) -> tuple[dict[int, list[str]], np.ndarray]:
        """Notes on features that are missing or new, and which rows can be predicted at all."""
        remarks: dict[Any, list[str]] = defaultdict(list)
        able = np.ones(len(X), bool)
        if self.design is None:
            return remarks, able
        values, names = X.to_numpy(), np.array(X.columns)
        if gp_wp := inside(self.fitted, FittedGPWP):
            able = (values >= 0).all(axis=1)
            for row in np.flatnonzero(~able):
                remarks[row].append(
                    "a count is negative"
                    if (values[row] < 0).any()
                    else "the Marrero-Gani groups don't cover the molecule"
                )
            for row in np.flatnonzero(((values > 0) & ~gp_wp.seen).any(axis=1)):
                objections[row].append(f"no training row has {listing(names[(values[row] > 0) & ~gp_wp.seen], 3)}")
            return remarks, able
        failed = np.isnan(values) & self.complete
        if selection := inside(self.fitted, FittedLassoMLP):
            failed &= np.isin(np.arange(len(names)), selection.selected)
        for row in np.flatnonzero(failed.any(axis=1)):
            remarks[row].append(
                f"{listing(names[failed[row]], 3)} could not be computed, and the training mean was used"
            )
        return remarks, able

    def _explain(self, X: pd.DataFrame) -> pd.DataFrame:
        if self.design is None:
            return self.fitted.explain(X)
        gp_wp = inside(self.fitted, FittedGPWP)
        if gp_wp is None or gp_wp.linear is None:
            raise InputError("Only the models auto and gp-wp can explain a prediction.")
        shares = X.to_numpy() * gp_wp.linear.coefficients
        names = [name.removeprefix("groups.") for name in X.columns]
        groups = [", ".join(f"{names[i]} {row[i]:+.4g}" for i in np.argsort(-np.abs(row)) if row[i]) for row in shares]
        return pd.DataFrame(
            {"linear model": gp_wp.linear.intercept + shares.sum(axis=1), "group contributions": groups}, X.index
        )
