"""Fitted linear models, and the baseline that ignores its inputs."""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

from jaxprop.models.base import Fitted, Model, Work
from jaxprop.models.data import Data
from jaxprop.numerics.precision import Array

if TYPE_CHECKING:
    import pandas as pd


class FittedLinear(Fitted):
    """`intercept + X @ coefficients`."""

    coefficients: Array
    intercept: Array

    def point(self, X: Array) -> Array:
        return self.intercept + X @ self.coefficients

    def contributions(self) -> "pd.Series":
        """The coefficients by column name."""
        import pandas as pd

        return pd.Series(self.coefficients, index=self.columns, name="contribution")


class MeanBaseline(Model):
    """Predicts the training mean."""

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        return Work(rows * features / 100, 16.0 * rows * features)

    def train(self, data: Data, seed: Any) -> FittedLinear:
        return FittedLinear(jnp.zeros_like(data.X[0]), data.weight @ data.y / data.weight.sum())
