"""Conditioning the default model on its rows, and predicting each row as if it had been left out."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from jaxprop.errors import FitError
from jaxprop.numerics import gaussian
from jaxprop.numerics.batching import even_size, pad_rows
from jaxprop.numerics.precision import eager
from jaxprop.recipes.auto import covariance
from jaxprop.recipes.auto.bend import bent
from jaxprop.recipes.auto.covariance import Theta
from jaxprop.recipes.auto.learning import BLOCK
from jaxprop.recipes.auto.states import Rows, Summary, members, summarise
from jaxprop.recipes.auto.systems import Systems, coarse

#: A row's pull on the fit stops growing this many standard deviations from its held-out prediction.
HUBER = 1.5
#: The same for a system's whole curve. Those errors have heavier tails, as a sample may be wet or misnamed.
SYSTEM_HUBER = 1.0
Kernels = tuple[Any, Any, Any]


def tiles(left: Systems, right: Systems, training: bool = False) -> Any:
    """The covariance's inputs in padded tiles, each with the rows and columns that it fills."""
    height, width = (coarse(even_size(side.count, BLOCK)) for side in (left, right))
    for top in range(0, left.count, height):
        for edge in range(0, top + 1 if training else right.count, width):
            rows, columns = (slice(top, min(top + height, left.count)), slice(edge, min(edge + width, right.count)))
            yield (rows, columns, left.take(rows).padded(height).against(right.take(columns).padded(width), training))


def kernels_between(thetas: list[Theta], left: Systems, right: Systems | None = None) -> list[Kernels]:
    """The kernels between two sets of systems, or within the training set, under each set of hyperparameters."""
    found: list[Any] = [None] * len(thetas)
    for rows, columns, pairs in tiles(left, right or left, right is None):
        for place, theta in enumerate(thetas):
            parts = covariance.system_kernels(theta, pairs)
            shape = (left.count, (right or left).count)
            found[place] = found[place] or tuple(None if p is None else np.empty(shape, p.dtype) for p in parts)
            for whole, part in zip(found[place], parts, strict=True):
                if part is not None:
                    whole[rows, columns] = part[: rows.stop - rows.start, : columns.stop - columns.start]
                    if right is None:
                        whole[columns, rows] = whole[rows, columns].T
    return found


def prior_variance(theta: Theta, systems: Systems, system: np.ndarray, basis: np.ndarray) -> np.ndarray:
    pairs = systems.padded(max(256, 1 << (systems.count - 1).bit_length())).with_themselves()
    return covariance.expand(theta, covariance.system_kernels(theta, pairs), (system, basis), None)


def _observations(theta: Theta, rows: Rows) -> Summary:
    return summarise(rows._replace(y=bent(theta, rows.y)))


class Residuals(NamedTuple):
    """Each row less its prediction, and the variance of the function there, on the standardised and bent scale."""

    error: np.ndarray
    variance: np.ndarray


class Exact:
    """The exact posterior given all the rows."""

    def __init__(self, theta: Theta, kernels: Kernels, rows: Rows):
        self.rows, self.summary, self.noise = rows, _observations(theta, rows), covariance.noise_variance(theta)
        observed = (self.summary.system if rows.basis.shape[1] > 1 else None, self.summary.basis)
        K = np.empty((len(self.summary.y),) * 2)
        for start in range(0, len(K), 512):
            part = slice(start, start + 512)
            K[part] = covariance.expand(theta, kernels, (self.summary.system[part], self.summary.basis[part]), observed)
        K.flat[:: len(K) + 1] += self.noise + 1e-12 * K.diagonal()
        # LAPACK works in place here, where a compiled function would hold several copies of the matrix.
        factor, failed = linalg.lapack.dpotrf(K.T, lower=True, overwrite_a=True)
        if failed:
            raise FitError("The default model's covariance is not positive definite.")
        weights = linalg.cho_solve((factor, True), self.summary.y, check_finite=False)
        self.posterior = gaussian.Posterior(weights, factor, None, np.zeros(()))

    def _precision_blocks(self, labels: np.ndarray, invert: bool) -> Any:
        """The inverse covariance's blocks among observations with the same label, or those blocks' inverses."""
        root = linalg.lapack.dtrtri(self.posterior.factor, lower=True)[0].T
        own = np.einsum("ij,ij->i", root, root)
        alone = np.flatnonzero(np.bincount(labels)[labels] == 1)
        entries = [(1 / own[alone] if invert else own[alone], alone, alone)]
        for group in members(labels):
            if len(group) > 1:
                block = root[group] @ root[group].T
                entries.append(
                    (
                        (np.linalg.inv(block) if invert else block).ravel(),
                        np.repeat(group, len(group)),
                        np.tile(group, len(group)),
                    )
                )
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), root.shape)

    @cached_property
    def _within_systems(self) -> Any:
        return self._precision_blocks(self.summary.system, invert=False)

    def _diagonals(self, blocks: Any) -> tuple[np.ndarray, np.ndarray]:
        """The diagonals of `I - Q Qᵀ` and of `Q blocks Qᵀ`, where `Q` is the projection."""
        Q, system = self.summary.projection, self.summary.system
        entries = blocks.tocoo()
        within = sparse.csr_array(
            (entries.data * (system[entries.row] == system[entries.col]), entries.coords), blocks.shape
        )
        within.eliminate_zeros()
        return np.maximum(1 - (Q * Q).sum(axis=1), 0), ((Q @ within) * Q).sum(axis=1)

    def _residuals(self, error: np.ndarray, variance: np.ndarray) -> Residuals:
        return Residuals(error / np.sqrt(self.rows.weight), np.maximum(variance - self.noise, 0) / self.rows.weight)

    def without_each_row(self) -> Residuals:
        outside, inside = self._diagonals(self._within_systems)
        precision = outside / self.noise + inside
        pull = self.summary.scatter / self.noise + self.summary.projection @ self.posterior.weights
        return self._residuals(pull / precision, 1 / precision)

    def without_each_level(self, coupling: np.ndarray) -> Residuals:
        """How far each system's whole curve lies above what the other systems predict."""
        system, level = self.summary.system, self.summary.basis @ np.append(1, coupling)
        precision = np.bincount(system, level * (self._within_systems @ level))
        return Residuals(np.bincount(system, level * self.posterior.weights) / precision, 1 / precision)

    def without_each_group(self, group_of_system: np.ndarray) -> Residuals:
        blocks = self._precision_blocks(group_of_system[self.summary.system], invert=True)
        outside, inside = self._diagonals(blocks)
        error = self.summary.scatter + self.summary.projection @ (blocks @ self.posterior.weights)
        return self._residuals(error, self.noise * outside + inside)


def extra_variance(error: np.ndarray, variance: np.ndarray, limit: float = HUBER) -> np.ndarray:
    """What must be added to the variance of each surprising value to cap its pull."""
    return variance * np.maximum(np.abs(error) / np.sqrt(variance) / limit - 1, 0)


def discount(rows: Rows, held_out: Residuals, noise: float) -> tuple[Rows, np.ndarray]:
    """The rows with the surprising ones made noisier, and how surprising each one is."""
    variance = held_out.variance + noise / rows.weight
    weight = 1 / (1 / rows.weight + extra_variance(held_out.error, variance) / noise)
    return rows._replace(weight=weight), np.abs(held_out.error) / np.sqrt(variance)


_inducing_factor, _inducing_sums = eager(gaussian.inducing_factor), eager(gaussian.inducing_sums)
_condition_inducing = eager(gaussian.condition_inducing)


class Inducing:
    """The inducing-point posterior, to which observations are added a set at a time."""

    def __init__(self, theta: Theta, systems: Systems, rows: Rows, chosen: np.ndarray):
        summary = _observations(theta, rows)
        self.theta, self.all, self.summary = theta, systems, summary
        distinct, self.system = np.unique(summary.system[chosen], return_inverse=True)
        self.systems, self.basis = systems.take(distinct), summary.basis[chosen]
        self.factor, self.jitter = _inducing_factor(self._cross(chosen)[0])
        self.sums = (np.zeros_like(self.factor), np.zeros(len(chosen)))

    def _cross(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distinct, system = np.unique(self.summary.system[observations], return_inverse=True)
        systems, basis = self.all.take(distinct), self.summary.basis[observations]
        kernels = kernels_between([self.theta], systems, self.systems)[0]
        cross = covariance.expand(self.theta, kernels, (system, basis), (self.system, self.basis))
        return cross, prior_variance(self.theta, systems, system, basis)

    def add(self, observations: np.ndarray) -> gaussian.Posterior:
        for start in range(0, len(observations), BLOCK):
            part = pad_rows(observations[start : start + BLOCK], BLOCK)
            noise = np.where(
                start + np.arange(BLOCK) < len(observations), covariance.noise_variance(self.theta), np.inf
            )
            more = _inducing_sums(self.factor, *self._cross(part), noise, self.summary.y[part])
            self.sums = (self.sums[0] + more[0], self.sums[1] + more[1])
        return _condition_inducing(self.factor, self.jitter, self.sums)
