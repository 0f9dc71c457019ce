"""A learned bend in the standardised target: `u - b (√(u² + 1) - 1)`.

Fluid salts crowd near a floor and viscous ones scatter widely, even in logarithms. The bend evens that out. Both of
its ends are straight, so a far prediction is never blown up.
"""

from typing import Any

import numpy as np

from jaxprop.numerics.precision import namespace
from jaxprop.recipes.auto.terms import Theta

_MOST = 0.3


def strength(theta: Theta) -> Any:
    """`b`, in an array that is empty if the model has no bend."""
    return _MOST * namespace(theta["bend"]).tanh(theta["bend"])


def curve(u: np.ndarray) -> np.ndarray:
    return np.hypot(u, 1) - 1


def curve_slope(u: np.ndarray) -> np.ndarray:
    return u / np.hypot(u, 1)


def bent(theta: Theta, u: np.ndarray) -> np.ndarray:
    return u - strength(theta).sum() * curve(u)


def straightened(theta: Theta, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `bent`, and its derivative."""
    b = strength(theta).sum()
    u = (z - b + b * np.sqrt((z - b) ** 2 + 1 - b**2)) / (1 - b**2)
    return u, 1 / (1 - b * curve_slope(u))
