"""Bases for models that run another model from outside JAX: to tune it, calibrate it, or average it."""

from typing import Any

from jaxprop.models.adapter import HostFitted, HostModel
from jaxprop.models.base import Model, Work
from jaxprop.numerics.parameters import inline
from jaxprop.numerics.precision import Array
from jaxprop.numerics.predictive import Predictive


class Wrapper(HostModel):
    """Takes the same data as the model inside it."""

    model: Model = inline()

    @property
    def holds_gil(self) -> bool:
        return self.model.holds_gil

    @property
    def probabilistic(self) -> bool:
        return self.model.probabilistic

    @property
    def log_target(self) -> bool:
        return self.model.log_target

    def check_inputs(self, X: Any) -> Any:
        return self.model.check_inputs(X)

    @property
    def allows_missing(self) -> bool:
        return self.model.allows_missing

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return self.model.work(rows, features)


class FittedWrapper(HostFitted):
    """Predicts as the fitted model inside it does."""

    inner: Any

    @property
    def allows_missing(self) -> bool:
        return self.inner.allows_missing

    def point(self, X: Any) -> Array:
        return self.inner.predict(X)

    def distribution(self, X: Any, noise: bool = True) -> Predictive:
        return self.inner.predict_distribution(X, noise=noise)

    def interval(self, X: Any, level: float) -> tuple[Array, Array]:
        return self.inner.predict_interval(X, level)
