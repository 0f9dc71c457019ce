"""Fitting the default model, and measuring its error on rows that it never saw."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxprop.errors import require
from jaxprop.models.data import Data, merge_groups
from jaxprop.numerics.batching import require_memory
from jaxprop.numerics.parameters import replace
from jaxprop.numerics.predictive import Predictive
from jaxprop.recipes.auto import learning
from jaxprop.recipes.auto.bend import bent, straightened
from jaxprop.recipes.auto.conditioning import (
    SYSTEM_HUBER,
    Exact,
    Inducing,
    Residuals,
    discount,
    extra_variance,
    kernels_between,
)
from jaxprop.recipes.auto.covariance import PLAIN_NOISE, Theta, noise_variance
from jaxprop.recipes.auto.fitted import FittedAuto
from jaxprop.recipes.auto.states import Rows, StateBasis, Summary, summarise
from jaxprop.recipes.auto.systems import Systems
from jaxprop.transforms.inputs import moments
from jaxprop.uncertainty.conformal import Calibration
from jaxprop.validation.splits import KFold
from jaxprop.workers import thread_map

if TYPE_CHECKING:
    from jaxprop.recipes.auto.model import Auto

_LEARNING_BLOCKS = 4
_SPARE_ROWS = 500
_ROUNDS = 3
# A surprising row may be a real extreme, so the fit that trusts every row keeps this share.
_TRUSTING = 0.3
_FEW_ROWS = 256
_INDUCING = 2 * learning.BLOCK


def wants_log(y: np.ndarray, has_temperature: bool) -> bool:
    """Whether a positive target spans so many times its size, and is so skewed, that its errors are relative."""
    if y.min() <= 0:
        return False
    low, middle, high = np.quantile(y, [0.05, 0.5, 0.95])
    return bool(high > (5 if has_temperature else 30) * low and high - middle > 2 * (middle - low))


class Fit:
    """The steps of one fit, and what they share."""

    def __init__(self, model: "Auto", data: Data, seed: int):
        self.model, self.data, self.seed = model, data, seed
        smiles, numeric, temperature, pressure = model.parts(data.X)
        self.log = wants_log(data.y, temperature is not None) if model.log is None else model.log
        y = np.log(data.y) if self.log else data.y
        self.centre, self.scale = map(float, moments(y, data.weight))
        self.bends = self.log and len(smiles) > 1
        if self.bends:
            # The bend belongs where the values crowd, so they are centred on Pearson's estimate of the mode.
            self.centre += 3 * (float(np.median(y)) - self.centre)
        weight = data.weight
        if data.sigma is not None:
            require(data.sigma.all(), "The default model needs every row's standard error to be above zero.")
            variance = (data.sigma / data.y if self.log else data.sigma) ** 2
            weight = weight * np.median(variance) / variance
        self.systems, system = Systems.of(smiles, numeric)
        self.state = StateBasis.of(temperature, pressure, len(y))
        self.rows = Rows(system, self.state(temperature, pressure, len(y)), (y - self.centre) / self.scale, weight)
        self.has_state = self.rows.basis.shape[1] > 1
        self.group_of_row = system if data.groups is None else merge_groups(system, data.groups)
        self.parts_repeats = data.groups is not None and len(set(data.groups)) > len(set(self.group_of_row))
        self.group = np.zeros(self.systems.count, int)
        self.group[system] = self.group_of_row

    def run(self) -> FittedAuto:
        summary = summarise(self.rows)
        limit = self.model.exact_rows or (15_000 if self.systems.molecules else 6_000)
        if len(summary.y) > limit:
            return self._through_inducing_points(summary, min(_INDUCING, limit))
        require_memory(26.0 * len(summary.y) ** 2, f"An exact fit to {len(summary.y):,} rows", "Lower exact_rows.")
        return self._exactly(summary)

    def _learning_set(self, summary: Summary, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Random whole groups to learn hyperparameters from, and the other systems, in random order."""
        order = np.argsort(
            np.random.default_rng(self.seed).permutation(self.group.max() + 1)[self.group], kind="stable"
        )
        total = np.cumsum(np.bincount(summary.system)[order])
        inside = np.isin(self.group[order], self.group[order[total <= most]])
        return order[total <= most], order[~inside]

    def _fitted(self, theta: Theta, systems: Systems, observed: Any, posterior: Any) -> FittedAuto:
        noise = float(noise_variance(theta))
        return FittedAuto(
            self.model, theta, self.state, systems, observed, posterior, self.centre, self.scale, noise, self.log
        )

    def _discounted(self, theta: Theta, kernels: Any, exact: Exact, rounds: int) -> tuple[Exact, np.ndarray | None]:
        surprise = None
        for _ in range(rounds * self.model.robust):
            rows, surprise = discount(self.rows, exact.without_each_row(), exact.noise)
            del exact.posterior
            exact = Exact(theta, kernels, rows)
        return exact, surprise

    def _loosen_odd_systems(self, theta: Theta, kernels: Any, exact: Exact) -> np.ndarray:
        """Add variance of its own to each system whose curve is off, so that it does not drag its neighbours."""
        extra = np.zeros(self.systems.count)
        for step in range(_ROUNDS * self.model.robust):
            if step:
                exact = Exact(theta, kernels, exact.rows)
            error, variance = exact.without_each_level(theta["coupling"])
            change = extra_variance(error, variance - extra, SYSTEM_HUBER) - extra
            kernels[0].flat[:: len(extra) + 1] += change
            extra += change
        return extra

    def _cleaned_repeats(self, summary: Summary) -> Rows:
        """Rows discounted by how they sit among their own system's, so that gross errors don't set the noise."""
        theta = learning.priors(self.systems, self.rows)[0].centre
        kernels, rows = kernels_between([theta], self.systems)[0], self.rows
        freedom = 1 - (summary.projection**2).sum(axis=1)
        if np.sum(freedom > 0.3) < 20:
            return rows
        for _ in range(3):
            scatter = summarise(rows).scatter[freedom > 0.3] / np.sqrt(freedom[freedom > 0.3])
            # The upper quartile, as many curves are far smoother than the disagreement between sources.
            theta["noise"][0] = np.log(max(np.quantile(np.abs(scatter), 0.75) / 1.15, 1e-3) ** 2 / PLAIN_NOISE)
            exact = Exact(theta, kernels, rows)
            rows = discount(self.rows, exact.without_each_row(), exact.noise)[0]
        return rows

    def _exactly(self, summary: Summary) -> FittedAuto:
        rows = self.rows
        if self.has_state and self.model.robust:
            rows = self._cleaned_repeats(summary)
            summary = summarise(rows)
        chosen, spare = self._learning_set(summary, _LEARNING_BLOCKS * learning.BLOCK)
        tested = self._cross_fitting(len(summary.y)) if len(spare) < _SPARE_ROWS else []
        sets = [chosen, *(chosen[~part[chosen]] for part in tested)]
        thetas = thread_map(lambda part: learning.learn(self.systems, rows, summary, part, self.bends), sets)
        kernels = kernels_between(thetas, self.systems)

        held_out = self._unpredicted()

        def record(theta: Theta, kernels: Any, own: np.ndarray) -> Exact:
            exact = Exact(theta, kernels, rows)
            if own.any():
                found = self._predictive(theta, exact.without_each_group(self.group))
                held_out.loc[own], held_out.scale[own] = found.loc[own], found.scale[own]
            return exact

        while tested:
            record(thetas.pop(), kernels.pop(), tested.pop()[rows.system])
        theta, aside = thetas[0], len(spare) >= _SPARE_ROWS and self.model.calibrate
        exact = record(theta, kernels[0], np.isin(rows.system, spare) & aside)
        by_row = exact.without_each_row() if self.has_state or self.parts_repeats else None
        oddness = self._loosen_odd_systems(theta, kernels[0], exact) if self.has_state else None
        plain = exact.posterior
        exact, surprise = self._discounted(theta, kernels[0], exact, 1 if len(summary.y) > 5000 else 2)
        observed, posterior = (exact.summary.system, exact.summary.basis), exact.posterior
        if not self.has_state:
            # The variance stays the undiscounted fit's, as in the held-out errors that calibrate it.
            weights = posterior.weights * (observed[1] / summary.basis)[:, 0]
            observed, posterior = (
                (summary.system, summary.basis),
                replace(plain, weights=(1 - _TRUSTING) * weights + _TRUSTING * plain.weights),
            )
        fitted = self._fitted(theta, self.systems, observed, posterior)
        if by_row is not None and self.model.calibrate:
            predicted = self._predictive(theta, by_row)
            fitted = replace(
                fitted, held_out_by_row=predicted, known_calibration=Calibration.of(predicted, self.data.y)
            )
        return self._calibrated(replace(fitted, surprise=surprise, oddness=oddness), held_out)

    def _cross_fitting(self, observations: int) -> list[np.ndarray]:
        """Parts of the systems, each to be predicted under hyperparameters learned from the others."""
        groups = len(np.unique(self.group))
        if not self.model.calibrate or groups < 2:
            return []
        folds = min(5 if observations <= _FEW_ROWS else 2, groups)
        return list(KFold(folds, seed=self.seed).make(self.systems.count, self.group).test)

    def _through_inducing_points(self, summary: Summary, count: int) -> FittedAuto:
        logging.getLogger("jaxprop").info(
            "%d observations are summarised at %d inducing points.", len(summary.y), count
        )
        chosen, spare = self._learning_set(summary, min(_LEARNING_BLOCKS * learning.BLOCK, 3 * len(summary.y) // 4))
        theta = learning.learn(self.systems, self.rows, summary, chosen, self.bends)
        tested = spare[np.isin(self.group[spare], self.group[spare[: min(2000, len(summary.y) // 10)]])]
        aside = np.isin(summary.system, tested) & self.model.calibrate
        inducing = Inducing(
            theta, self.systems, self.rows, np.random.default_rng(self.seed).permutation(np.flatnonzero(~aside))[:count]
        )
        fitted = self._fitted(
            theta, inducing.systems, (inducing.system, inducing.basis), inducing.add(np.flatnonzero(~aside))
        )
        held_out = self._unpredicted()
        if aside.any():
            own = np.isin(self.rows.system, tested)
            found = fitted.predict_distribution(self.data.X[own])
            held_out.loc[own], held_out.scale[own] = found.loc, found.scale
        return self._calibrated(replace(fitted, posterior=inducing.add(np.flatnonzero(aside))), held_out)

    def _unpredicted(self) -> Predictive:
        return Predictive(np.full(len(self.rows.y), np.nan), np.full(len(self.rows.y), np.nan), self.log)

    def _predictive(self, theta: Theta, residuals: Residuals) -> Predictive:
        loc, stretch = straightened(theta, bent(theta, self.rows.y) - residuals.error)
        spread = stretch * np.sqrt(residuals.variance + noise_variance(theta))
        return Predictive(self.centre + self.scale * loc, self.scale * spread, self.log)

    def _calibrated(self, fitted: FittedAuto, held_out: Predictive) -> FittedAuto:
        scores = np.abs(held_out.standardise(self.data.y))
        known = np.isfinite(scores)
        if not known.any():
            return replace(fitted, calibration=fitted.known_calibration, held_out=fitted.held_out_by_row)
        calibration = Calibration(scores[known])
        return replace(
            fitted, calibration=calibration, held_out=held_out, coverage=calibration.coverage(self.group_of_row[known])
        )
