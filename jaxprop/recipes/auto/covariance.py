"""The default model's kernel and the priors on its hyperparameters."""

import math
from functools import reduce
from operator import mul
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.kernels.stationary import Matern32, Matern52, scaled_distances
from jaxprop.numerics.precision import Array, eager, namespace

#: Hyperparameters by name. Each is a departure from its default, so its prior is centred on zero.
Theta = dict[str, Any]
PRIOR_WIDTHS = {
    "amplitude": 3.0, "length": 1.0, "relevance": 0.35, "numeric": 1.5, "noise": 3.0,
    "slope amplitude": 1.0, "slopes": 2.0, "own slopes": 2.0, "coupling": 0.3,
}  # fmt: skip
_SUMS = {
    "formula": "formula",
    "atom types": "atom types",
    "bonded groups": "bonded groups",
    "near": "atoms in their neighbourhood",
    "far": "atoms in their surroundings",
}
# The prior variance of the mean's coefficients: the level, and the Arrhenius or VFT curve of all systems.
_MEAN_VARIANCE = 1.0


def prepare(pairs: dict[str, Any]) -> dict[str, Any]:
    """Add the distances that no hyperparameter changes."""
    components = [
        fixed | {name: _distance(pairs, f"{name} {place}") for name in ("descriptors", "bulk")}
        for place, fixed in enumerate(pairs["components"])
    ]
    return pairs | {"components": components}


def _distance(pairs: dict[str, Any], name: str, weights: Any = 1.0) -> Array:
    """Squared distances, about 1 for a typical pair of standardised rows."""
    if pairs["right"] is None:
        return jnp.zeros(len(pairs["same"]))
    left, right = pairs["left"][name], pairs["right"][name]
    scale = weights / math.sqrt(2 * left.shape[1])
    return scaled_distances(left * scale, right * scale)


def terms(theta: Theta, pairs: dict[str, Any]) -> dict[str, Array]:
    """Each term of the kernel between systems, before its amplitude. A name starts with its component."""
    found: dict[str, Any] = {}
    smooth = []
    for place, fixed in enumerate(pairs["components"]):
        reach = jnp.exp(2 * theta["length"][place]) / 3
        plain = Matern32().profile(fixed["descriptors"] * reach[0])
        relevant = _distance(pairs, f"descriptors {place}", jnp.exp(theta["relevance"][place]))
        smooth.append(Matern32().profile(relevant * reach[1]))
        own = {label: fixed[name] for name, label in _SUMS.items()} | {
            "descriptors": plain,
            "relevant descriptors": smooth[-1],
            "bulk descriptors": Matern32().profile(fixed["bulk"] * reach[2]),
            "average atom": Matern32().profile(fixed["average atom"] * reach[3]),
            "substructures": fixed["morgan"],
            "atom pairs": fixed["pairs"],
            "atoms by descriptors": plain * fixed["near"],
            "substructures by descriptors": plain * fixed["morgan"],
        }
        if len(pairs["components"]) > 1:
            own["itself"] = fixed["itself"]
        found |= {f"{place}: {name}": value for name, value in own.items()}
    if len(smooth) > 1:
        found["descriptors together"] = reduce(mul, smooth)
        found["substructures together"] = reduce(mul, (fixed["morgan"] for fixed in pairs["components"]))
    left = pairs["left"]["numeric"]
    if left.shape[1]:
        weights = jnp.exp(theta["numeric"] + theta["length"][-1, 0])
        found["inputs"] = Matern52().profile(_distance(pairs, "numeric", weights))
        dot = jnp.sum(left * left, axis=1) if pairs["right"] is None else left @ pairs["right"]["numeric"].T
        found["linear in inputs"] = dot / left.shape[1]
        if smooth:
            found["inputs by descriptors"] = found["inputs"] * reduce(mul, smooth)
    return found


def initial(pairs: dict[str, Any], functions: int) -> Theta:
    """The default hyperparameters for some systems and so many functions of the state."""
    features, components = pairs["left"], len(pairs["components"])
    theta = {
        "length": np.zeros((components + 1, 4)),
        "relevance": np.zeros((components, features["descriptors 0"].shape[1] if components else 0)),
        "numeric": np.zeros(features["numeric"].shape[1]),
        "noise": np.zeros(2),
    }
    count = len(jax.eval_shape(lambda theta, pairs: terms(theta, prepare(pairs)), theta, pairs))
    slopes = {name: np.zeros(functions - 1) for name in ("slopes", "own slopes", "coupling")}
    return theta | slopes | {"amplitude": np.zeros(count), "slope amplitude": np.zeros(count * (functions > 1))}


def noise_variance(theta: Theta) -> Any:
    """The variance of a measurement of relative precision one, on the standardised scale."""
    return 0.02 * namespace(theta["noise"]).exp(theta["noise"][0]) + 1e-7


def weighted_terms(theta: Theta, pairs: dict[str, Any]) -> dict[str, tuple[Array, Any, Any]]:
    """Each term as the three matrices that `expand` takes: of levels, of slopes, and of identity."""
    found, state = terms(theta, pairs), len(theta["slopes"]) > 0
    level = jnp.exp(theta["amplitude"]) / max(len(found), 1)
    slope = level * jnp.exp(theta["slope amplitude"]) if state else None
    parts = {
        name: (level[i] * K, None if slope is None else slope[i] * K, None) for i, (name, K) in enumerate(found.items())
    }
    own = 0.01 * jnp.exp(theta["noise"][1]) * pairs["same"]
    return parts | {"this system": (own, None, pairs["same"] if state else None)}


def between_systems(theta: Theta, pairs: dict[str, Any]) -> tuple[Array, Any, Any]:
    """The sum of `weighted_terms`."""
    columns = zip(*weighted_terms(theta, pairs).values(), strict=True)
    level, slope, same = ([part for part in column if part is not None] for column in columns)
    return sum(level[1:], level[0]), sum(slope[1:], slope[0]) if slope else None, same[0] if same else None


def expand(
    theta: Theta, kernels: tuple[Any, Any, Any], left: tuple[Any, Any], right: tuple[Any, Any] | None, mean: bool = True
) -> Any:
    """The covariance of observations, each a system and its basis functions; with no `right`, their variance.

    A system index of `None` stands for all the systems in order.
    """
    xp, (level, slope, same), (rows, U) = namespace(kernels[0], theta["noise"]), kernels, left
    columns, V = right or left

    def pick(K: Any) -> Any:
        K = K if rows is None else K[rows]
        return K if right is None or columns is None else K[:, columns]

    def pair(A: Any, B: Any) -> Any:
        return (A * B).sum(axis=1) if right is None else A * B.T if A.shape[1] == 1 else A @ B.T

    if U.shape[1] == 1:
        return (pick(level) + mean * _MEAN_VARIANCE) * pair(U, V)
    # A system with a high level tends to have a steep curve, so the level carries some of the slopes.
    coupled = xp.concatenate([xp.ones(1), theta["coupling"]])[:, None]
    total = pick(level) * pair(U @ coupled, V @ coupled) + mean * _MEAN_VARIANCE * pair(U, V)
    fading = 0.02 * 0.1 ** np.minimum(np.arange(U.shape[1] - 1), 2)
    if slope is not None:
        total += pick(slope) * pair(U[:, 1:] * fading * xp.exp(theta["slopes"]), V[:, 1:])
    if same is not None:
        total += pick(same) * pair(U[:, 1:] * 0.1 * fading * xp.exp(theta["own slopes"]), V[:, 1:])
    return total


prepare_pairs = eager(prepare)
system_kernels = eager(lambda theta, pairs: between_systems(theta, prepare(pairs)))
term_kernels = eager(lambda theta, pairs: weighted_terms(theta, prepare(pairs)))
