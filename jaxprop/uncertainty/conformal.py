"""Intervals that cover, for any model, from its held-out residuals."""

import logging
import math
from typing import Any

import equinox as eqx
import numpy as np

from jaxprop.errors import FitError
from jaxprop.models.base import Work, train_eagerly
from jaxprop.models.data import Data
from jaxprop.models.wrappers import FittedWrapper, Wrapper
from jaxprop.numerics.parameters import Module, replace, setting
from jaxprop.numerics.precision import Array, eager
from jaxprop.numerics.predictive import Predictive, normal_quantile
from jaxprop.numerics.status import Status
from jaxprop.validation.ensemble import FittedEnsemble, train_members
from jaxprop.validation.grid import Grid
from jaxprop.validation.sweep import run_sweep
from jaxprop.validation.tuning import inner_folds

#: The level at which a calibrated distribution's interval is the conformal one.
LEVEL = 0.9


def conformal_rank(count: int, level: float) -> int | None:
    """Which of so many sorted scores, from zero, bounds a new one at this level; `None` if too few."""
    normal_quantile(level)
    rank = math.ceil(level * (count + 1) - 1e-9)
    if rank > count:
        logging.getLogger("jaxprop").warning(
            "%d rows are too few for a %g%% interval, so it is infinite.", count, 100 * level
        )
    return rank - 1 if rank <= count else None


class Calibration(Module):
    """Held-out errors, each in units of the standard deviation that was predicted for it."""

    scores: np.ndarray = eqx.field(repr=False)

    @classmethod
    def of(cls, held_out: Predictive, y: np.ndarray) -> "Calibration":
        return cls(np.abs(held_out.standardise(y)))

    def quantile(self, level: float) -> float:
        rank = conformal_rank(len(self.scores), level)
        return np.inf if rank is None else float(np.partition(self.scores, rank)[rank])

    def factor(self, level: float) -> float:
        """What turns a predicted interval at this level into the conformal one."""
        return self.quantile(level) / normal_quantile(level)

    def widen(self, predicted: Predictive, level: float = LEVEL) -> Predictive:
        """The distribution rescaled so that its interval at this level is the conformal one."""
        return replace(predicted, scale=predicted.scale * self.factor(level))

    def coverage(self, groups: np.ndarray | None, level: float = LEVEL) -> float:
        """The share of held-out rows that are covered when each fifth is calibrated on the other four."""
        codes = np.arange(len(self.scores)) if groups is None else groups
        part = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % 5
        covered = 0
        for own in (part == index for index in range(5)):
            others = np.sort(self.scores[~own])
            rank = min(math.ceil(level * (len(others) + 1) - 1e-9), len(others))
            covered += np.sum(self.scores[own] <= others[rank - 1]) if rank else 0
        return float(covered / len(part))


class Calibrated(FittedWrapper):
    """A model with error bars, rescaled to match its held-out errors: wider where it was wider."""

    calibration: Calibration
    out_of_fold: np.ndarray = eqx.field(repr=False)
    coverage: float

    def distribution(self, X: Any, noise: bool = True) -> Predictive:
        return self.calibration.widen(self.inner.predict_distribution(X, noise=noise))

    def interval(self, X: Any, level: float) -> tuple[Array, Array]:
        return self.calibration.widen(self.inner.predict_distribution(X), level).interval(level)


def calibrate(fitted: Any, held_out: Predictive, data: Data) -> Calibrated:
    """Calibrate a fitted model on held-out predictions of its training rows."""
    calibration = Calibration.of(held_out, data.y)
    return Calibrated(
        fitted, calibration, np.asarray(held_out.median), calibration.coverage(data.groups), status=fitted.status
    )


class CrossConformal(FittedWrapper):
    """CV+ intervals: each training row's residual, placed about the prediction of the model that left it out."""

    folds: FittedEnsemble = eqx.field(repr=False)
    fold_of_row: np.ndarray = eqx.field(repr=False)
    residuals: np.ndarray = eqx.field(repr=False)
    out_of_fold: np.ndarray = eqx.field(repr=False)
    coverage: float
    log: bool = eqx.field(static=True)

    @property
    def chunk_rows(self) -> int:
        return max(64, 2**23 // len(self.residuals))

    def _ends(self, X: Any, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prediction and its interval's ends, on the scale of the residuals."""
        scale = np.log if self.log else np.asarray
        centre, rank = scale(self.inner.predict(X)), conformal_rank(len(self.residuals), level)
        if rank is None:
            return centre, centre - np.inf, centre + np.inf
        each = scale(self.folds.predict_members(X))[:, self.fold_of_row]
        upper = np.partition(each + self.residuals, rank, axis=1)[:, rank]
        lower = -np.partition(self.residuals - each, rank, axis=1)[:, rank]
        return centre, np.minimum(lower, centre), np.maximum(upper, centre)

    def _summary(self, X: Any, level: float) -> tuple[Predictive, Array, Array]:
        centre, lower, upper = self._ends(X, level)
        predicted = Predictive(centre, (upper - lower) / (2 * normal_quantile(level)), self.log)
        return (predicted, np.exp(lower), np.exp(upper)) if self.log else (predicted, lower, upper)

    def interval(self, X: Any, level: float) -> tuple[Array, Array]:
        return self._summary(X, level)[1:]

    def distribution(self, X: Any, noise: bool = True) -> Predictive:
        return self._summary(X, LEVEL)[0]

    def distribution_and_interval(self, X: Any) -> tuple[Predictive, Any, Any]:
        return self.in_chunks(_cross_conformal_summary, X, LEVEL)


_cross_conformal_summary = eager(CrossConformal._summary)


class Conformal(Wrapper):
    """Gives any model intervals for new measurements, from `folds` refits that keep groups whole.

    A model with error bars keeps their shape, and has them rescaled. Any other gets CV+ intervals.
    """

    folds: int = setting(5)

    @property
    def probabilistic(self) -> bool:
        return True

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        once = self.model.work(rows, features)
        return Work((self.folds + 1) * once.microseconds, once.bytes)

    def train(self, data: Data, seed: Any) -> Calibrated | CrossConformal:
        splits, log = inner_folds(data, self.folds, seed), self.model.log_target
        inner = train_eagerly(self.model, data, seed)
        if self.model.probabilistic:
            result = run_sweep(
                self.model, data, splits, Grid.of(None), seed=seed, keep_predictions=True, progress=False
            )
            if np.any(result.status == Status.FAILED):
                raise FitError("A fit that the intervals depend on broke down.")
            order = np.argsort(result.scored.rows[result.scored.real])
            loc, scale = (result.arrays[name][:, 0][result.scored.real][order] for name in ("loc", "scale"))
            return calibrate(inner, Predictive(loc, scale, log), data)
        folds, fold_of_row = train_members(self.model, data, splits, seed), splits.test.argmax(axis=0)
        out_of_fold = folds.predict_members(data.X)[np.arange(len(data.y)), fold_of_row]
        residuals = np.abs(np.log(out_of_fold / data.y) if log else out_of_fold - data.y)
        coverage = Calibration(residuals).coverage(data.groups)
        return CrossConformal(inner, folds, fold_of_row, residuals, out_of_fold, coverage, log, status=inner.status)
