"""GP-WP: a GP on warped group counts, with a linear SVR as its prior mean if that validates better."""

from typing import Any

import equinox as eqx
import numpy as np
import pandas as pd

from jaxprop.errors import require
from jaxprop.kernels import RBF, Kernel, LogWarp, MonotoneWarp, ShiftedLogWarp, Sum
from jaxprop.models.base import Work, train_eagerly
from jaxprop.models.data import Data
from jaxprop.models.gp import GaussianProcess
from jaxprop.models.gp_fitted import FittedGP, Prior
from jaxprop.models.host import HostModel
from jaxprop.models.linear import FittedLinear
from jaxprop.models.svr import LinearSVR, as_orders
from jaxprop.models.wrappers import FittedWrapper
from jaxprop.numerics.batching import bucket
from jaxprop.numerics.parameters import replace, setting
from jaxprop.numerics.precision import Array, eager
from jaxprop.numerics.predictive import Predictive
from jaxprop.uncertainty.conformal import calibrate
from jaxprop.validation.ensemble import train_members
from jaxprop.validation.grid import Grid, configure
from jaxprop.validation.spaces import space_for
from jaxprop.validation.splits import Splits
from jaxprop.validation.sweep import run_sweep
from jaxprop.validation.tuning import inner_folds
from jaxprop.workers import thread_map

#: The order of each of the 424 Marrero-Gani groups.
GROUP_ORDERS = (1,) * 220 + (2,) * 130 + (3,) * 74
_WARPS: dict[str | None, Any] = {
    None: lambda same: same,
    "log": LogWarp,
    "shifted": ShiftedLogWarp,
    "monotone": MonotoneWarp,
}


def paper_kernel(warp: str | None = "log", amplitudes: bool = False) -> Kernel:
    """Four squared-exponential terms on warped counts, of unit amplitude unless `amplitudes`."""
    require(warp in _WARPS, f"The warp is 'log', 'shifted', 'monotone' or None, not {warp!r}.")
    terms = [RBF(lengthscale) for lengthscale in (0.5, 1.5, 4.0, 12.0)]
    return _WARPS[warp](Sum(tuple(1.0 * term if amplitudes else term for term in terms)))


def representative_isomers(data: Data) -> np.ndarray:
    """Of the rows with the same counts, the one whose target is nearest their mean."""
    isomer = np.unique(data.X, axis=0, return_inverse=True)[1].ravel()
    gap = np.abs(data.y - (np.bincount(isomer, data.y) / np.bincount(isomer))[isomer])
    order = np.lexsort((gap, isomer))
    return np.sort(order[np.unique(isomer[order], return_index=True)[1]])


class FittedGPWP(FittedWrapper):
    """GP-WP, fitted. `inner` is the chosen GP, calibrated on the cross-validation that chose it.

    Attributes:
        prior: `"svr"` or `"zero"`.
        losses: The mean cross-validation RMSE of each prior that was tried.
        linear: The SVR, if one was fitted.
        svr_setting: Its chosen `C`, `epsilon` and variant.
        seen: Whether each group occurs in the training rows.
    """

    prior: str = eqx.field(static=True)
    losses: dict[str, float]
    penalty: float
    linear: FittedLinear | None = eqx.field(repr=False)
    svr_setting: dict[str, Any]
    seen: np.ndarray = eqx.field(repr=False)

    @property
    def gp(self) -> FittedGP:
        return self.inner.inner

    @property
    def reason(self) -> str:
        """Which prior was chosen, and why."""
        if len(self.losses) < 2:
            return f"The {self.prior} prior was asked for."
        return (
            f"The {self.prior} prior was chosen: the cross-validation RMSE is {self.losses['svr']:.4g} with the SVR "
            f"prior and {self.losses['zero']:.4g} without, and the SVR must win by {self.penalty:.0%}."
        )

    def contributions(self) -> pd.Series:
        """The SVR's contribution of each group that occurs in the training rows, by name."""
        require(self.linear is not None, "With prior='zero' there is no linear model.")
        return replace(self.linear, columns=self.columns).contributions()[self.seen]  # type: ignore[type-var,union-attr]


class GPWP(HostModel):
    """The whole GP-WP procedure, on raw counts.

    Args:
        warp: `"log"` as in the paper, `"shifted"` or `"monotone"` to learn its shape, or `None`.
        prior: `"select"`, or `"svr"` or `"zero"` to impose one.
        penalty: The SVR prior is chosen only if `(1 + penalty)` times its loss is below the other's.
        objective: `"marginal"` likelihood, or `"loo"` for the cross-validation loss.
        amplitudes: Whether each term has a learned amplitude. The paper's are fixed at one.
        isomers: Whether to train on only one of the rows that have the same counts.
        orders: Each column's order, for the sequential SVR. 424 columns are taken as Marrero-Gani's.
        folds: The folds that choose the SVR and the prior, and calibrate the error bars.
    """

    warp: str | None = setting("log")
    prior: str = setting("select")
    penalty: float = setting(0.05)
    objective: str = setting("marginal")
    amplitudes: bool = setting(True)
    isomers: bool = setting(False)
    orders: tuple[int, ...] | None = setting(None, converter=as_orders)
    folds: int = setting(5)

    def __check_init__(self) -> None:
        require(self.prior in ("select", "svr", "zero"), f"The prior is select, svr or zero, not '{self.prior}'.")

    @property
    def probabilistic(self) -> bool:
        return True

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return Work(1e7, GaussianProcess().work(rows, features).bytes)

    def choose_svr(self, data: Data, splits: Splits) -> tuple[LinearSVR, dict[str, Any]]:
        """The `C`, `epsilon` and variant with the least validation RMSE."""
        orders = self.orders or (GROUP_ORDERS if data.X.shape[1] == len(GROUP_ORDERS) else None)
        grid = Grid.of({"orders": [None, orders] if orders else [None], **space_for(LinearSVR(), data)})
        best = run_sweep(LinearSVR(), data, splits, grid, progress=False).best("rmse")
        variant = "sequential" if best["orders"] else "simultaneous"
        return configure(LinearSVR(), best), {"C": best["C"], "epsilon": best["epsilon"], "variant": variant}  # type: ignore[return-value]

    def train(self, data: Data, seed: Any) -> FittedGPWP:
        require(data.X.min() >= 0, "Negative values in data: GP-WP takes raw counts.")
        if self.isomers:
            data = data.take(representative_isomers(data))
        splits = inner_folds(data, self.folds, seed)
        # A first split of all the rows puts the final prior mean in the same batch as the folds'.
        everything = Splits(
            np.vstack([np.ones_like(splits.train[:1]), splits.train]), splits.test[np.r_[0, : len(splits)]]
        )
        means: dict[str, list[FittedLinear]] = {}
        svr_setting: dict[str, Any] = {}
        if self.prior != "zero":
            svr, svr_setting = self.choose_svr(data, splits)
            stack = train_members(svr, data, everything, seed).members
            means["svr"] = [FittedLinear(*pair) for pair in zip(stack.coefficients, stack.intercept, strict=True)]
        if self.prior != "svr":
            centres = [np.average(data.y, weights=data.weight * train) for train in everything.train]
            means["zero"] = [FittedLinear(np.zeros(data.X.shape[1]), centre) for centre in centres]
        fits = dict(
            zip(
                means,
                thread_map(lambda each: self._fit_gp(data, splits, each, seed), list(means.values())),
                strict=True,
            )
        )
        losses = {
            name: float(np.mean([np.sqrt(np.mean((held_out.loc - data.y)[test] ** 2)) for test in splits.test]))
            for name, (_, held_out) in fits.items()
        }
        prior = min(losses, key=lambda name: (losses[name] * (1 + self.penalty * (name == "svr")), name == "svr"))
        inner, linear = calibrate(*fits[prior], data), means["svr"][0] if "svr" in means else None
        return FittedGPWP(
            inner, prior, losses, self.penalty, linear, svr_setting, data.X.any(axis=0), status=inner.status
        )

    def _fit_gp(self, data: Data, splits: Splits, means: list[FittedLinear], seed: Any) -> tuple[FittedGP, Predictive]:
        """The GP about the first mean, and held-out predictions in which each fold has its own mean."""
        gp = GaussianProcess(
            paper_kernel(self.warp, self.amplitudes),
            mean=means[0],
            variance=None,
            objective=self.objective,
            steps=40,
            learn_rows=1500,
        )
        fitted = train_eagerly(gp, data, seed)
        loc, scale = np.empty((2, len(data.y)))
        height, width = (bucket(int(part.sum(axis=1).max())) for part in (splits.train, splits.test))
        for (train, test), mean in zip(splits, means[1:], strict=True):
            prior = Prior(mean, fitted.prior.scale)
            found = _predict_fold(
                replace(fitted.model, mean=mean),
                data.take(train).padded(height),
                prior,
                data.take(test).padded(width).X,
            )
            loc[test], scale[test] = found.loc[: len(test)], found.scale[: len(test)]
        return fitted, Predictive(loc, scale)


@eager
def _predict_fold(model: GaussianProcess, data: Data, prior: Prior, X: Array) -> Predictive:
    return model.condition(data, prior).distribution(X)
