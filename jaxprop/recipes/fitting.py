"""Fitting and sweeping a model, starting from a table."""

from typing import Any

import numpy as np

from jaxprop.errors import listing
from jaxprop.models.wrappers import inside
from jaxprop.recipes.applicability import Applicability
from jaxprop.recipes.auto.fitted import FittedAuto
from jaxprop.recipes.catalogue import Candidate, candidate, check_name, covered
from jaxprop.recipes.gp_wp import FittedGPWP
from jaxprop.recipes.lasso_mlp import FittedLassoMLP
from jaxprop.recipes.summary import FitSummary, errors
from jaxprop.recipes.table_model import TableModel
from jaxprop.recipes.training import Training, prepare
from jaxprop.uncertainty.conformal import Calibrated, Conformal, CrossConformal
from jaxprop.validation.grid import GridLike
from jaxprop.validation.results import SweepResult
from jaxprop.validation.spaces import search_space
from jaxprop.validation.splits import KFold
from jaxprop.validation.sweep import sweep
from jaxprop.validation.tuning import FittedTuned, Tuned

_SUSPECT = 4.0


def _start(table: Any, target: str, model: Any, inputs: dict[str, Any]) -> tuple[Training, Candidate]:
    model = check_name(model) if isinstance(model, str) else model
    training = covered(prepare(table, target, **inputs), [model] if isinstance(model, str) else [])
    return training, candidate(model, training)


def fit(table: Any, target: str, *, model: Any = "auto", seed: int = 0, **inputs: Any) -> TableModel:
    """Fit a model to a table, measure its held-out error, and calibrate its intervals and its domain.

    Args:
        table: A DataFrame, or a file's path.
        target: The column to predict.
        model: `auto`, `gp`, `krr`, `gp-wp`, `svr`, `lasso`, `mlp`, `lasso-mlp`, `knn` or `forest`; or a
            model of your own, which is used at its present settings.
        seed: The source of all randomness.
        **inputs: `smiles`, `features`, `temperature`, `pressure`, `sigma`, `group`, `log`, `split`, `sheet`.
    """
    training, chosen = _start(table, target, model, inputs)
    learner = (
        Tuned(chosen.model, folds=3)
        if isinstance(model, str) and search_space(chosen.model, chosen.X, training.y)
        else chosen.model
    )
    calibrated = learner if chosen.name in ("auto", "gp-wp") else Conformal(learner)
    fitted = calibrated.fit(chosen.X, training.y, sigma=training.sigma, groups=training.groups, seed=seed)
    held_out, by_row, coverage = _held_out(fitted, learner, chosen, training, seed)
    log = fitted.log if isinstance(fitted, FittedAuto) else training.log
    summary = FitSummary(
        chosen.name, training.target, listing(map(repr, training.inputs.columns)), len(training.y), training.unit,
        errors(training.y, held_out, log), None if by_row is None else errors(training.y, by_row, log),
        errors(training.y, _mean_of_other_groups(training), log), coverage, _notes(fitted, training), training.skipped,
        _suspects(fitted, training),
    )  # fmt: skip
    applicability = Applicability.of(training, fitted if chosen.name == "auto" else None)
    complete = None if chosen.design is None else chosen.X.notna().all().to_numpy()
    return TableModel(
        training.target, training.inputs, chosen.design, fitted, applicability, summary, complete, _cation(training)
    )


def _held_out(fitted: Any, learner: Any, chosen: Candidate, training: Training, seed: int) -> tuple[Any, Any, Any]:
    """Predictions for unseen groups; for random rows, if a state makes those differ; and the coverage."""
    has_state = training.inputs.temperature or training.inputs.pressure
    if chosen.name == "auto":
        if fitted.held_out_by_row is None:
            return fitted.held_out.median, None, fitted.coverage
        if training.unit == "rows":
            return fitted.held_out_by_row.median, None, fitted.known_calibration.coverage(None)
        return fitted.held_out.median, fitted.held_out_by_row.median, fitted.coverage
    calibrated: Any = inside(fitted, Calibrated) or inside(fitted, CrossConformal)
    by_row = None
    if has_state and training.unit != "rows":
        # Inside each fold the model still validates by group, as the fitted one did.
        cv = KFold(seed=seed).make(len(training.y))
        result = sweep(
            learner, chosen.X, training.y, cv=cv, sigma=training.sigma, groups=training.groups, progress=False
        )
        by_row = result.predictions().sort_values("row")["prediction"].to_numpy()
    # GP-WP calibrates itself, inside any log transform.
    in_logs = chosen.name == "gp-wp" and training.log
    return np.exp(calibrated.out_of_fold) if in_logs else calibrated.out_of_fold, by_row, calibrated.coverage


def _cation(training: Training) -> str | None:
    if len(training.inputs.components) != 2:
        return None
    from jaxprop.chem.molecules import charge

    charges = {name: np.median(training.frame[name].map(charge)) for name in training.inputs.components}
    return max(charges, key=charges.__getitem__) if min(charges.values()) < 0 < max(charges.values()) else None


def _mean_of_other_groups(training: Training) -> np.ndarray:
    y, groups = training.y, training.groups
    return (y.sum() - np.bincount(groups, y)[groups]) / np.maximum(len(y) - np.bincount(groups)[groups], 1)


def _suspects(fitted: Any, training: Training) -> dict[str, float]:
    if not isinstance(fitted, FittedAuto) or (surprise := fitted.surprise) is None:
        return {}
    return {
        str(training.labels[row]): float(surprise[row]) for row in np.argsort(-surprise) if surprise[row] > _SUSPECT
    }


def _notes(fitted: Any, training: Training) -> list[str]:
    notes = []
    if constant := [name for name in training.inputs.numeric if training.frame[name].nunique() == 1]:
        notes.append(
            f"Column {listing(map(repr, constant))} has one value in every row, so the model can't learn its effect."
        )
    if isinstance(fitted, FittedAuto):
        if fitted.log and not training.log:
            notes.append("The target is positive and spans decades, so its logarithm was modelled.")
        if not fitted.exact:
            notes.append(
                f"The table is large, so it was summarised at {len(fitted.posterior.weights):,} inducing points."
            )
    if tuned := inside(fitted, FittedTuned):
        notes.append("Chosen by validation: " + describe_setting(tuned.chosen))
        if tuned.edges:
            notes.append(f"The best {' and '.join(tuned.edges)} lies on the edge of its grid.")
    if gp_wp := inside(fitted, FittedGPWP):
        notes.append(gp_wp.reason)
    if selection := inside(fitted, FittedLassoMLP):
        kept = [fitted.columns[index] for index in selection.selected]
        notes.append(f"The LASSO, at λ = {selection.alpha:.3g}, kept: {listing(kept, 32)}.")
    return notes


def describe_setting(setting: dict[str, Any]) -> str:
    return ", ".join(
        f"{path} = {f'{value:.4g}' if isinstance(value, float) else value}" for path, value in setting.items()
    )


def sweep_table(
    table: Any,
    target: str,
    *,
    model: Any = "auto",
    cv: Any = 5,
    grid: GridLike = None,
    options: dict[str, Any] | None = None,
    **inputs: Any,
) -> SweepResult:
    """`sweep` on a table, with the same molecule never on both sides of a split.

    Args:
        table: A DataFrame, or a file's path.
        target: The column to predict.
        model: As for `fit`.
        cv: As for `sweep`. Rows are counted after any that can't be used are left out.
        grid: Values by parameter path, which replace or join those of the default search space.
        options: Those of `sweep`, such as `executor` and `checkpoint`.
        **inputs: As for `fit`.
    """
    training, chosen = _start(table, target, model, inputs)
    if grid is None or isinstance(grid, dict):
        grid = search_space(chosen.model, chosen.X, training.y) | (grid or {})
    return sweep(
        chosen.model,
        chosen.X,
        training.y,
        cv=cv,
        grid=grid,
        sigma=training.sigma,
        groups=training.groups,
        **(options or {}),
    )
