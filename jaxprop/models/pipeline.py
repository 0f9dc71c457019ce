"""A model behind transforms of its inputs and target, all fitted to the training rows alone."""

from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx

from jaxprop.errors import require
from jaxprop.models.base import Fitted, Forecast, Model, train_eagerly
from jaxprop.models.data import Data
from jaxprop.models.wrappers import Delegating
from jaxprop.numerics.parameters import Module, replace, setting
from jaxprop.numerics.precision import Array, namespace
from jaxprop.numerics.predictive import Predictive
from jaxprop.transforms.inputs import Impute, Transform, moments


class Preparation(Module):
    """Fitted transforms: of the inputs in turn, and of the target to `(log y - centre) / scale`."""

    steps: tuple[Transform, ...]
    centre: Any
    scale: Any
    log: bool = setting()

    def inputs(self, X: Array) -> Array:
        for step in self.steps:
            X = step(X)
        return X

    def restore(self, value: Array) -> Array:
        """A value of the transformed target in the original units."""
        value = self.centre + self.scale * value
        return namespace(value).exp(value) if self.log else value

    def restore_distribution(self, inner: Predictive) -> Predictive:
        return Predictive(self.centre + self.scale * inner.loc, self.scale * inner.scale, self.log or inner.log)


def fit_steps(steps: Iterable[Transform], X: Array, weight: Array) -> tuple[Preparation, Any]:
    """Fit transforms in turn, and return them with the transformed inputs."""
    fitted = []
    for step in steps:
        fitted.append(step.fit(X, weight))
        X = fitted[-1](X)
    return Preparation(tuple(fitted), 0.0, 1.0, False), X


class FittedPipeline(Fitted):
    """A fitted model, `inner`, behind its fitted transforms."""

    preparation: Preparation
    inner: Any

    @property
    def traceable(self) -> bool:
        return self.inner.traceable

    @property
    def allows_missing(self) -> bool:
        return self.inner.allows_missing or any(isinstance(step, Impute) for step in self.preparation.steps)

    @property
    def chunk_rows(self) -> int:
        return self.inner.chunk_rows

    def point(self, X: Array) -> Array:
        return self.preparation.restore(self.inner.point(self.preparation.inputs(X)))

    def distribution(self, X: Array, noise: bool = True) -> Predictive:
        return self.preparation.restore_distribution(self.inner.distribution(self.preparation.inputs(X), noise))

    def interval(self, X: Array, level: float) -> tuple[Array, Array]:
        lower, upper = self.inner.interval(self.preparation.inputs(X), level)
        return self.preparation.restore(lower), self.preparation.restore(upper)


class Pipeline(Delegating):
    """Transforms, then a model: `Pipeline(Impute(), Standardise(), model, log=True)`.

    The model's parameters keep their paths. Predictions, scores and intervals are in the original units.

    Args:
        *parts: Transforms of the inputs, in order, and last the model.
        log: Whether to model the logarithm of the target. A standard error becomes `sigma / y`.
        scale_target: Whether to standardise the target, so that penalties mean the same in any units.
    """

    steps: tuple[Transform, ...] = eqx.field(kw_only=True)
    log: bool = setting()
    scale_target: bool = setting()

    def __init__(self, *parts: Any, log: bool = False, scale_target: bool = False):
        ordered = parts and isinstance(parts[-1], Model) and all(isinstance(p, Transform) for p in parts[:-1])
        require(ordered, "A Pipeline takes jaxprop transforms, then one model.")
        require(not (parts[-1].log_target and (log or scale_target)), "The inner model already takes a log.")
        self.steps, self.model, self.log, self.scale_target = parts[:-1], parts[-1], log, scale_target

    @property
    def path_parameter(self) -> str | None:  # type: ignore[override]
        return self.model.path_parameter

    @property
    def traceable(self) -> bool:
        return self.model.traceable

    @property
    def log_target(self) -> bool:
        return self.log or self.model.log_target

    @property
    def allows_missing(self) -> bool:
        return self.model.allows_missing or any(isinstance(step, Impute) for step in self.steps)

    def padded_size(self, rows: int) -> int:
        return self.model.padded_size(rows)

    def suited_to(self, rows: int) -> Model:
        return replace(self, model=self.model.suited_to(rows))

    def prepare(self, data: Data) -> tuple[Preparation, Data]:
        """The fitted transforms, and the data as the model sees it."""
        (preparation, X), y, sigma = fit_steps(self.steps, data.X, data.weight), data.y, data.sigma
        if self.log:
            y, sigma = namespace(y).log(y), None if sigma is None else sigma / y
        centre, scale = moments(y, data.weight) if self.scale_target else (0.0, 1.0)
        prepared = data._replace(X=X, y=(y - centre) / scale, sigma=None if sigma is None else sigma / scale)
        return Preparation(preparation.steps, centre, scale, self.log), prepared

    def train(self, data: Data, seed: Any) -> FittedPipeline:
        preparation, prepared = self.prepare(data)
        inner = self.model.train(prepared, seed) if self.traceable else train_eagerly(self.model, prepared, seed)
        return FittedPipeline(preparation, inner, status=inner.status)

    def stage(self, data: Data, X: Array) -> Any:
        preparation, prepared = self.prepare(data)
        return preparation, self.model.stage(prepared, preparation.inputs(X))

    def forecast(self, staged: Any, seed: Any, path: Array | None = None) -> Forecast:
        preparation, inner = staged
        loc, scale, status = self.model.forecast(inner, seed, path)
        if scale is None:
            return Forecast(preparation.restore(loc), None, status)
        restored = preparation.restore_distribution(Predictive(loc, scale))
        return Forecast(restored.loc, restored.scale, status)

    def shared_system(self, data: Data) -> tuple[Array, Array, Callable[[Array], Array]] | None:
        if any(step.learns for step in self.steps):
            return None
        # A centred linear solve gives the same predictions however the target is scaled.
        preparation, prepared = replace(self, scale_target=False).prepare(data)
        system = self.model.shared_system(prepared)
        return system and (system[0], system[1], lambda value: preparation.restore(system[2](value)))
