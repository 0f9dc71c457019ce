"""The applicability domain: how far from the training rows a prediction can be trusted."""

from typing import Any

import equinox as eqx
import numpy as np

from jaxprop.kernels.stationary import Matern52
from jaxprop.models.data import check_data, check_matrix
from jaxprop.models.gp import GaussianProcess
from jaxprop.models.pipeline import Pipeline, Preparation, fit_steps
from jaxprop.numerics.parameters import Module, replace
from jaxprop.transforms.inputs import Arcsinh, Impute, MinMaxScale, Standardise, Transform

#: Up to this many inputs, points between and around the training rows are plausible inputs too.
FEW_INPUTS = 20
_GP_ROWS = 400


class Domain(Module):
    """All points within `limit` of a training row, in scaled inputs. It serves any model."""

    scaling: Preparation = eqx.field(repr=False)
    rows: np.ndarray = eqx.field(repr=False)
    limit: float

    def nearest(self, points: np.ndarray, skip: np.ndarray | None = None) -> np.ndarray:
        """The distance from scaled points to the nearest row, leaving out the row `skip` for each."""
        if self.rows.shape[1] <= 8 and skip is None:
            from scipy.spatial import KDTree

            return KDTree(self.rows).query(points, workers=-1)[0]
        size, step, found = np.sum(self.rows**2, axis=1), max(1, 2**22 // len(self.rows)), [np.empty(0)]
        for start in range(0, len(points), step):
            part = points[start : start + step]
            squared = size - 2 * part @ self.rows.T
            if skip is not None:
                squared[np.arange(len(part)), skip[start : start + step]] = np.inf
            found.append(np.linalg.norm(part - self.rows[squared.argmin(axis=1)], axis=1))
        return np.concatenate(found)

    def distance(self, X: Any) -> np.ndarray:
        """Each row's distance to the nearest training row."""
        return self.nearest(np.asarray(self.scaling.inputs(check_matrix(X, allow_missing=True))))

    def contains(self, X: Any) -> np.ndarray:
        """Whether each row lies in the domain."""
        return self.distance(X) <= self.limit


def scaling_steps(features: int) -> tuple[Transform, ...]:
    """Min-max scaling, as in the paper; but one odd molecule would set the range of many descriptors."""
    return (Impute(), MinMaxScale()) if features <= FEW_INPUTS else (Arcsinh(), Impute(), Standardise(clip=10))


def _crossing(distance: np.ndarray, error: np.ndarray, tolerance: float) -> float:
    """The distance at which the running median of the error reaches the tolerance."""
    bins = np.array_split(np.argsort(distance), int(np.clip(len(distance) // 12, 1, 60)))
    at = np.array([np.median(distance[rows]) for rows in bins])
    # The least error from each distance outwards, so that one noisy bin can't end the domain.
    typical = np.minimum.accumulate([np.median(error[rows]) for rows in bins][::-1])[::-1]
    return float(np.interp(tolerance, typical, at, right=distance.max()))


def domain_from_errors(X: np.ndarray, error: np.ndarray, tolerance: float | None = None, probe: Any = None) -> Domain:
    """A domain from a GP's standard errors.

    Args:
        X: The training inputs.
        error: The GP's error at each row with that row held out, or NaN where it is not known.
        tolerance: The error at the limit; by default 1.5 times the median of `error`.
        probe: A function that gives the GP's error at any inputs, if points around the rows make sense.
    """
    scaling, scaled = fit_steps(scaling_steps(X.shape[1]), X, np.ones(len(X)))
    rows, row_of = np.unique(scaled, axis=0, return_inverse=True)
    domain = Domain(scaling, rows, 0.0)
    random = np.random.default_rng(0)
    known = random.permutation(np.flatnonzero(np.isfinite(error)))[:3000]
    distance, error = domain.nearest(scaled[known], row_of.ravel()[known]), error[known]
    floor = 0.0 if tolerance else float(np.quantile(distance, 0.8))
    tolerance = tolerance or 1.5 * float(np.median(error))
    if probe is not None:
        heading = random.normal(size=(1024, X.shape[1]))
        heading *= np.geomspace(0.01, 2, len(heading))[:, None] / np.linalg.norm(heading, axis=1, keepdims=True)
        filled = np.asarray(scaling.steps[0](X))
        points = random.choice(filled, len(heading)) + heading * np.ptp(filled, axis=0)
        distance, error = np.append(distance, domain.distance(points)), np.append(error, probe(points))
    return replace(domain, limit=max(_crossing(distance, error, tolerance), floor, 1e-9))


def fit_domain(X: Any, y: Any, *, sigma: Any = None, log: bool = False, tolerance: float | None = None) -> Domain:
    """Fit a GP, and end the domain at the distance where its standard error reaches a tolerance.

    Args:
        X: The training inputs.
        y: The target.
        sigma: Each row's standard error.
        log: Whether to model the logarithm of the target.
        tolerance: The function's relative standard error at the limit; the paper uses 0.1. By default the
            limit is where a measurement's standard error is 1.5 times what is typical among the training
            rows, which also suits a target that crosses zero.
    """
    data = check_data(check_matrix(X, allow_missing=True), y, sigma)
    few = data.X.shape[1] <= FEW_INPUTS
    # Repeats of one input would predict each other, and say nothing about distance.
    distinct = np.unique(np.nan_to_num(data.X), axis=0, return_index=True)[1]
    chosen = np.sort(np.random.default_rng(0).permutation(distinct)[: 3 * _GP_ROWS])
    gp = GaussianProcess(Matern52(np.ones(data.X.shape[1]) if few else 1.0), learn_rows=_GP_ROWS, steps=30)
    part = data.take(chosen)
    fitted = Pipeline(*scaling_steps(data.X.shape[1]), gp, log=log).fit(part.X, part.y, sigma=part.sigma)

    def measure(predicted: Any) -> np.ndarray:
        return predicted.scale if log or not tolerance else predicted.scale / np.abs(predicted.loc)

    error = np.full(len(data.y), np.nan)
    held_out = fitted.inner.leave_one_out()
    noise = fitted.inner.noise_variance if tolerance else 0
    error[chosen] = measure(replace(held_out, scale=np.sqrt(np.maximum(held_out.scale**2 - noise, 0))))
    probe = (lambda points: measure(fitted.predict_distribution(points, noise=not tolerance))) if few else None
    return domain_from_errors(data.X, error, tolerance, probe)
