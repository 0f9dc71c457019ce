"""Models that run on NumPy, outside JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxprop.models.base import Fitted, Model
from jaxprop.models.data import Data


class HostFitted(Fitted):
    """A fitted model that runs on NumPy, outside JAX."""

    @property
    def traceable(self) -> bool:
        return False


class HostModel(Model):
    """A model that trains on NumPy, outside JAX."""

    @property
    def traceable(self) -> bool:
        return False


class FittedFunction(HostFitted):
    """Any function of the input matrix. It can't be saved."""

    function: Callable[[Any], Any]

    def point(self, X: Any) -> np.ndarray:
        return np.asarray(self.function(X), float).reshape(len(X)) if len(X) else np.empty(0)


class Formula(HostModel):
    """A function of the input matrix that learns nothing, such as a published correlation."""

    function: Callable[[Any], Any]

    @property
    def allows_missing(self) -> bool:
        return True

    def train(self, data: Data, seed: Any) -> FittedFunction:
        return FittedFunction(self.function)
