"""TensorFlow Probability's kernels and bijectors inside jaxprop, and fitted GPs as its distributions."""

import dataclasses
from typing import Any

import numpy as np
from tensorflow_probability.substrates import jax as tfp

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel, Mapped, Prepared
from jaxprop.models.gp_fitted import FittedGP
from jaxprop.numerics.parameters import Module, Parameter, inline, parameter, real, setting
from jaxprop.numerics.precision import Array


class _Positive(Module):
    value: Parameter = parameter()


class _Real(Module):
    value: Parameter = parameter(constraint=real)


def _take_apart(instance: Any, home: Any) -> tuple[str, dict[str, Any]]:
    """A TFP object's class name and its numeric arguments, as parameters."""
    name, values = type(instance).__name__, {}
    require(
        getattr(home, name, None) is type(instance),
        f"{name} is not one of TFP's named classes. Combine them in jaxprop.",
    )
    for key, properties in type(instance).parameter_properties().items():
        if (value := instance.parameters.get(key)) is not None:
            require(
                np.asarray(value).dtype.kind in "fi", f"{name}'s '{key}' is not a number. Combine parts in jaxprop."
            )
            unbounded = isinstance(properties.default_constraining_bijector_fn(), tfp.bijectors.Identity)
            values[key] = (_Real if unbounded and "scale" not in key else _Positive)(value)
    return name, values


def _rebuild(home: Any, name: str, values: dict[str, Any], like: Array) -> Any:
    return getattr(home, name)(**{key: held.value.astype(like.dtype) for key, held in values.items()})


class TFPKernel(Kernel):
    """One of `tfp.math.psd_kernels`. Its arguments are learned, under paths like `length_scale.value`."""

    name: str = setting()
    values: dict[str, Any] = inline()

    def __init__(self, kernel: Any):
        self.name, self.values = _take_apart(kernel, tfp.math.psd_kernels)

    def pair(self, x: Array, z: Array) -> Array:
        return _rebuild(tfp.math.psd_kernels, self.name, self.values, x).apply(x, z)

    def gram(self, prepared: Prepared) -> Array:
        X, Z = prepared["rows"]
        return _rebuild(tfp.math.psd_kernels, self.name, self.values, X).matrix(X, Z)


class BijectorWarp(Mapped):
    """A kernel on inputs that one of `tfp.bijectors` has warped. The bijector's arguments are learned."""

    name: str = setting()
    bijector: dict[str, Any] = dataclasses.field(kw_only=True)

    def __init__(self, kernel: Kernel, bijector: Any):
        self.kernel = kernel
        self.name, self.bijector = _take_apart(bijector, tfp.bijectors)

    def transform(self, X: Array) -> Array:
        return _rebuild(tfp.bijectors, self.name, self.bijector, X).forward(X)


def to_distribution(fitted: FittedGP, X: Any, *, noise: bool = True) -> Any:
    """The joint posterior at some rows, as a `MultivariateNormalTriL`, in JAX's present precision."""
    import jax.numpy as jnp

    return tfp.distributions.MultivariateNormalTriL(
        jnp.asarray(fitted.predict(X)), jnp.asarray(fitted.predict_factor(X, noise=noise))
    )
