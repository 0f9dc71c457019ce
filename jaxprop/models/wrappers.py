"""Bases for models that hold another model."""

from collections.abc import Iterable
from typing import Any, Self, TypeVar

from jaxprop.models.base import Model, Work
from jaxprop.models.host import HostFitted
from jaxprop.numerics.parameters import inline, replace
from jaxprop.numerics.precision import Array
from jaxprop.numerics.predictive import Predictive

F = TypeVar("F")


class Delegating(Model):
    """Behaves as the model inside it does, until a subclass says otherwise."""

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

    @property
    def allows_missing(self) -> bool:
        return self.model.allows_missing

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return self.model.work(rows, features, path)

    def holding(self, paths: Iterable[str]) -> Self:
        return replace(self, model=self.model.holding(paths))


class Wrapper(Delegating):
    """Runs its model from outside JAX, on the same data: to tune it, calibrate it, or average it."""

    @property
    def traceable(self) -> bool:
        return False

    def check_inputs(self, X: Any) -> Any:
        return self.model.check_inputs(X)


class FittedWrapper(HostFitted):
    """Predicts as the fitted model inside it does."""

    inner: Any

    @property
    def allows_missing(self) -> bool:
        return self.inner.allows_missing

    def check_inputs(self, X: Any) -> Any:
        return self.inner.check_inputs(X) if self.inner.takes_table else super().check_inputs(X)

    @property
    def takes_table(self) -> bool:
        return self.inner.takes_table

    def point(self, X: Any) -> Array:
        return self.inner.predict(X)

    def distribution(self, X: Any, noise: bool = True) -> Predictive:
        return self.inner.predict_distribution(X, noise=noise)

    def interval(self, X: Any, level: float) -> tuple[Array, Array]:
        return self.inner.predict_interval(X, level)


def inside(fitted: Any, kind: type[F]) -> F | None:
    """The first model of this kind, from the outside in."""
    while fitted is not None and not isinstance(fitted, kind):
        fitted = getattr(fitted, "inner", None)
    return fitted
