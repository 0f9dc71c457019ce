"""The fitted default model: its predictions, and the reasons for them."""

from typing import TYPE_CHECKING, Any

import equinox as eqx
import numpy as np
import pandas as pd

from jaxprop.models.host import HostFitted
from jaxprop.numerics.batching import coarse_bucket, pad_rows
from jaxprop.numerics.gaussian import Posterior
from jaxprop.numerics.predictive import Predictive
from jaxprop.recipes.auto import covariance
from jaxprop.recipes.auto.bend import straightened
from jaxprop.recipes.auto.conditioning import kernels_between, prior_variance, tiles
from jaxprop.recipes.auto.covariance import Theta
from jaxprop.recipes.auto.states import StateBasis
from jaxprop.recipes.auto.systems import Systems, coarse
from jaxprop.uncertainty.conformal import LEVEL, Calibration

if TYPE_CHECKING:
    from jaxprop.recipes.auto.model import Auto


class FittedAuto(HostFitted):
    """The default model, fitted.

    Attributes:
        held_out: Each training row as predicted without its group, by hyperparameters that never saw it.
            In a large table only some rows have this, and the rest are NaN.
        held_out_by_row: With a state, or repeats in different groups, each row as predicted from all the other rows.
        surprise: How many standard deviations each row lies from what the others predict.
        oddness: With a state, the extra variance of each training system whose whole curve is off.
        coverage: The measured coverage of the 90% intervals.
    """

    model: "Auto"
    theta: Theta = eqx.field(repr=False)
    state: StateBasis = eqx.field(repr=False)
    systems: Systems = eqx.field(repr=False)
    observed: tuple[np.ndarray, np.ndarray] = eqx.field(repr=False)
    posterior: Posterior = eqx.field(repr=False)
    centre: float = eqx.field(repr=False)
    scale: float = eqx.field(repr=False)
    noise: float = eqx.field(repr=False)
    log: bool
    calibration: Calibration | None = eqx.field(default=None, repr=False)
    known_calibration: Calibration | None = eqx.field(default=None, repr=False)
    held_out: Predictive | None = eqx.field(default=None, repr=False)
    held_out_by_row: Predictive | None = eqx.field(default=None, repr=False)
    surprise: np.ndarray | None = eqx.field(default=None, repr=False)
    oddness: np.ndarray | None = eqx.field(default=None, repr=False)
    coverage: float | None = None

    @property
    def exact(self) -> bool:
        """Whether every row is used exactly, and not through inducing points."""
        return self.posterior.inner is None

    @property
    def chunk_rows(self) -> int:
        return max(1024, min(8192, 2**23 // len(self.posterior.weights)))

    @property
    def takes_table(self) -> bool:
        return True

    def check_inputs(self, X: Any) -> pd.DataFrame:
        return self.model.check_inputs(X)

    def _locate(self, X: pd.DataFrame) -> tuple[Systems, tuple[np.ndarray, np.ndarray]]:
        smiles, numeric, temperature, pressure = self.model.parts(X)
        systems, system = Systems.of(smiles, numeric, self.systems)
        return systems, (system, self.state(temperature, pressure, len(X)))

    def _predict(self, X: pd.DataFrame, with_variance: bool, noise: bool = True) -> tuple[np.ndarray, Any, np.ndarray]:
        """Each row's mean and standard deviation before calibration, and whether its system is known."""
        systems, located = self._locate(X)
        systems = systems.padded(min(coarse(len(X)), coarse_bucket(systems.count)))
        level, slope, same = kernels_between([self.theta], systems, self.systems)[0]
        extra, known = np.zeros(systems.count), np.zeros(systems.count, bool)
        if same is not None:
            new, old = np.nonzero(same)
            known[new] = True
            if self.oddness is not None:
                extra[new] = self.oddness[old]
                level[new, old] += extra[new]
        cross = covariance.expand(self.theta, (level, slope, same), located, self.observed)
        (loc, stretch), spread = straightened(self.theta, cross @ self.posterior.weights), None
        if with_variance:
            prior = prior_variance(self.theta, systems, *located)
            prior += covariance.expand(self.theta, (extra, None, None), located, None, mean=False)
            spread = self.scale * stretch * np.sqrt(self.posterior.variance(cross, prior) + noise * self.noise)
        return self.centre + self.scale * loc, spread, known[located[0]]

    def point(self, X: pd.DataFrame) -> np.ndarray:
        if not len(X):
            return np.empty(0)
        loc = self._predict(X, with_variance=False)[0]
        return np.exp(loc) if self.log else loc

    def distribution(self, X: pd.DataFrame, noise: bool = True, level: float = LEVEL) -> Predictive:
        if not len(X):
            return Predictive(np.empty(0), np.empty(0), self.log)
        loc, spread, known = self._predict(X, with_variance=True, noise=noise)
        # A new temperature for a known system is another kind of question, with other errors.
        factors = [
            found.factor(level) if found else 1.0
            for found in (self.known_calibration or self.calibration, self.calibration)
        ]
        return Predictive(loc, spread * np.where(known, *factors), self.log)

    def interval(self, X: pd.DataFrame, level: float) -> tuple[Any, Any]:
        return self.distribution(X, level=level).interval(level)

    def explain(self, X: Any, neighbours: int = 3) -> pd.DataFrame:
        """Each row's most similar training systems, and each term's share of its prediction.

        The shares sum to the prediction, or to its natural logarithm if `log`.
        """
        X = self.check_inputs(X)
        return pd.concat([self._explain(X[start : start + 512], neighbours) for start in range(0, len(X), 512)])

    def _explain(self, X: pd.DataFrame, neighbours: int) -> pd.DataFrame:
        systems, (system, basis) = self._locate(X)
        shares: dict[str, np.ndarray] = {}
        level = np.empty((systems.count, self.systems.count))
        for rows, columns, pairs in tiles(systems, self.systems):
            own = (self.observed[0] >= columns.start) & (self.observed[0] < columns.stop)
            observed = (self.observed[0][own] - columns.start, self.observed[1][own])
            parts = covariance.term_kernels(self.theta, pairs)
            level[:, columns] = sum(part[0] for part in parts.values())[: rows.stop, : columns.stop - columns.start]  # type: ignore[index]
            if self.oddness is not None:
                own_level, _, same = parts["this system"]
                oddness = pad_rows(self.oddness[columns], same.shape[1])
                parts["this system"] = (own_level + same * oddness, None, same)
            for name, kernels in parts.items():
                cross = covariance.expand(self.theta, kernels, (system, basis), observed, mean=False)
                shares[name] = shares.get(name, 0) + cross @ self.posterior.weights[own]
        nothing = (np.zeros_like(level), None, None)
        mean = covariance.expand(self.theta, nothing, (system, basis), self.observed) @ self.posterior.weights
        table = self._neighbours(systems, level, neighbours).iloc[system].set_axis(X.index)
        total = mean + sum(shares.values())
        # A bend stretches all of a row's shares alike, so that they still add up.
        scale = self.scale * np.divide(straightened(self.theta, total)[0], total, np.ones_like(total), where=total != 0)
        table["share: mean"] = self.centre + scale * mean
        for name, share in shares.items():
            place, _, rest = name.partition(": ")
            several = len(self.model.smiles) > 1
            component = self.model.smiles[int(place)] + " " if several and rest else ""
            table[f"share: {component}{rest or name}"] = scale * share
        return table

    def _neighbours(self, systems: Systems, level: np.ndarray, count: int) -> pd.DataFrame:
        """The training systems whose values the kernel expects to differ least from each of these."""
        own = covariance.system_kernels(self.theta, self.systems.with_themselves())[0]
        nearest = np.argsort(own - 2 * level, axis=1)[:, :count]
        numeric = self.systems.numeric * self.systems.scaling.scale + self.systems.scaling.centre
        smiles = self.systems.smiles()

        def label(index: int) -> str:
            return " ".join(
                [".".join(texts[index] for texts in smiles), *(f"{value:.4g}" for value in numeric[index][:12])]
            ).strip()

        return pd.DataFrame({f"nearest {rank + 1}": list(map(label, column)) for rank, column in enumerate(nearest.T)})
