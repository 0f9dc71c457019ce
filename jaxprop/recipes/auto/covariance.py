"""The default model's covariance: its terms under their amplitudes, their priors, and the state."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from jaxprop.numerics.precision import Array, eager, namespace
from jaxprop.recipes.auto.terms import Terms, Theta, magnitude_of, pick, prepare, terms

PRIOR_WIDTHS = {
    "amplitude": 3.0, "length": 1.0, "relevance": 0.35, "numeric": 1.5, "noise": 3.0,
    "slope amplitude": 1.0, "slopes": 2.0, "own slopes": 2.0, "coupling": 0.3, "magnitude": 0.25, "bend": 0.5,
}  # fmt: skip
# Few distinct molecules can't pin down many terms. So a mixture starts either as a smooth function of each
# component's average atom and the others' descriptors, or as a sum over atoms. Each other term has to earn its place.
_INPUTS = {"inputs by descriptors": 0.0, "inputs": 0.0, "linear in inputs": 0.0}
_SMOOTH = _INPUTS | {
    "average atom by the others": 2.0, "descriptors together": 0.0, "relevant descriptors": 0.0,
    "substructures together": -7.0,
}  # fmt: skip
_ADDITIVE = _INPUTS | {"formula": 5.0, "atom types": 0.0, "atoms in their neighbourhood": 0.0}
_MINOR = -4.0
_SMOOTH_WIDTHS = PRIOR_WIDTHS | {"relevance": 0.15, "length": 0.4, "slope amplitude": 3.0}
# A magnitude that varied would spoil a sum.
_ADDITIVE_WIDTHS = PRIOR_WIDTHS | {"magnitude": 1e-3}
# The prior variance of the mean's coefficients: the level, and the Arrhenius or VFT curve of all systems.
_MEAN_VARIANCE = 1.0
#: The noise variance, on the standardised scale, that its hyperparameter departs from.
PLAIN_NOISE = 0.02


class Prior(NamedTuple):
    """A normal prior on the hyperparameters."""

    centre: Theta
    widths: dict[str, float]


def priors(pairs: dict[str, Any], functions: int, bends: bool = False) -> list[Prior]:
    """The rival priors, for some systems and so many functions of the state."""
    components = len(pairs["components"])
    widths = {name: X.shape[1] for fixed in pairs["components"] for name, X in fixed["left"].items()}
    theta = {
        "length": np.zeros((components + 1, 4)),
        "relevance": np.zeros((components, widths.get("descriptors", 0))),
        "magnitude": np.zeros((components, widths["bulk"]) if components > 1 else (0, 0)),
        "numeric": np.zeros(pairs["numeric"]["left"]["inputs"].shape[1]),
        "noise": np.zeros(2),
        "bend": np.zeros(int(bends)),
    }
    names = [name for own in terms(theta, prepare(pairs)) for name in own.matrices]
    slopes = {name: np.zeros(functions - 1) for name in ("slopes", "own slopes", "coupling")}
    slopes["slope amplitude"] = np.zeros(len(names) * (functions > 1))

    def centred(amplitudes: dict[str, float], others: float) -> Theta:
        return theta | slopes | {"amplitude": np.array([amplitudes.get(n.rpartition(": ")[2], others) for n in names])}

    if components <= 1:
        return [Prior(centred({}, 0.0), PRIOR_WIDTHS)]
    return [Prior(centred(_SMOOTH, _MINOR), _SMOOTH_WIDTHS), Prior(centred(_ADDITIVE, _MINOR), _ADDITIVE_WIDTHS)]


def noise_variance(theta: Theta) -> Any:
    """The variance of a measurement of relative precision one, on the standardised scale."""
    return PLAIN_NOISE * namespace(theta["noise"]).exp(theta["noise"][0]) + 1e-7


def _weighted(theta: Theta, pairs: dict[str, Any], merge: bool) -> dict[str, tuple[Array, Any, Any]]:
    """Each term as the three matrices that `expand` takes: of levels, of slopes, and of identity.

    With `merge`, a component's terms are summed before they are spread, which is much less work.
    """
    groups, magnitude, state = terms(theta, pairs), magnitude_of(theta, pairs), len(theta["slopes"]) > 0
    xp = namespace(theta["noise"])
    place = {name: index for index, name in enumerate(name for own in groups for name in own.matrices)}
    level = xp.exp(theta["amplitude"]) / max(len(place), 1)
    slope = level * xp.exp(theta["slope amplitude"]) if state else None

    def total(own: Terms, names: list[str], amplitudes: Any) -> Array:
        return own.spread(reduce(add, (amplitudes[place[name]] * own.matrices[name] for name in names)))

    parts = {
        names[0]: (magnitude * total(own, names, level), total(own, names, slope) if state else None, None)
        for own in groups
        for names in ([list(own.matrices)] if merge else [[name] for name in own.matrices])
        if names
    }
    peculiar = 0.01 * xp.exp(theta["noise"][1]) * pairs["same"]
    return parts | {"this system": (peculiar, None, pairs["same"] if state else None)}


def between_systems(theta: Theta, pairs: dict[str, Any]) -> tuple[Array, Any, Any]:
    """The kernels of levels, of slopes and of identity, summed over the terms."""
    columns = zip(*_weighted(theta, pairs, merge=True).values(), strict=True)
    level, slope, same = ([part for part in column if part is not None] for column in columns)
    return reduce(add, level), reduce(add, slope) if slope else None, same[0] if same else None


def expand(
    theta: Theta, kernels: tuple[Any, Any, Any], left: tuple[Any, Any], right: tuple[Any, Any] | None, mean: bool = True
) -> Any:
    """The covariance of observations, each a system and its basis functions; with no `right`, their variance.

    A system index of `None` stands for all the systems in order.
    """
    xp, (level, slope, same), (rows, U) = namespace(kernels[0], theta["noise"]), kernels, left
    columns, V = right or left

    def between(K: Any) -> Any:
        return pick(K, rows, None if right is None else columns)

    def pair(A: Any, B: Any) -> Any:
        return (A * B).sum(axis=1) if right is None else A * B.T if A.shape[1] == 1 else A @ B.T

    if U.shape[1] == 1:
        return (between(level) + mean * _MEAN_VARIANCE) * pair(U, V)
    # A system with a high level tends to have a steep curve, so the level carries some of the slopes.
    coupled = xp.concatenate([xp.ones(1), theta["coupling"]])[:, None]
    total = between(level) * pair(U @ coupled, V @ coupled) + mean * _MEAN_VARIANCE * pair(U, V)
    fading = 0.02 * 0.1 ** np.minimum(np.arange(U.shape[1] - 1), 2)
    if slope is not None:
        total += between(slope) * pair(U[:, 1:] * fading * xp.exp(theta["slopes"]), V[:, 1:])
    if same is not None:
        total += between(same) * pair(U[:, 1:] * 0.1 * fading * xp.exp(theta["own slopes"]), V[:, 1:])
    return total


_compiled = eager(between_systems)


def system_kernels(theta: Theta, pairs: dict[str, Any]) -> tuple[Array, Any, Any]:
    """`between_systems`. With molecules it takes longer to compile than NumPy takes to compute it."""
    return between_systems(theta, prepare(pairs)) if pairs["components"] else _compiled(theta, pairs)


def term_kernels(theta: Theta, pairs: dict[str, Any]) -> dict[str, tuple[Array, Any, Any]]:
    """The same for each term, by name."""
    return _weighted(theta, prepare(pairs), merge=False)
