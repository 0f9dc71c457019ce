"""Prior means with parameters, which a GP learns together with its kernel."""

import abc

import jax.numpy as jnp

from jaxprop.numerics.parameters import Module, Parameter, parameter, real
from jaxprop.numerics.precision import Array


class Mean(Module):
    """A function from the input matrix to one value a row, in the target's units."""

    @abc.abstractmethod
    def __call__(self, X: Array) -> Array: ...


class ConstantMean(Mean):
    """`value`."""

    value: Parameter = parameter(0.0, real)

    def __call__(self, X: Array) -> Array:
        return jnp.full(len(X), self.value, X.dtype)


class LinearMean(Mean):
    """`intercept + X @ slopes`."""

    slopes: Parameter = parameter(constraint=real)
    intercept: Parameter = parameter(0.0, real)

    def __call__(self, X: Array) -> Array:
        return self.intercept + X @ self.slopes
