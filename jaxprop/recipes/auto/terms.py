"""The terms of the default model's kernel between systems. Their order is part of the model-file format."""

import math
from functools import cache, reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from jaxprop.kernels.stationary import Matern32, Matern52, scaled_distances
from jaxprop.numerics.precision import Array, namespace

#: Hyperparameters by name, each as a departure from a plain value.
Theta = dict[str, Any]
_SUMS = {
    "formula": "formula",
    "atom types": "atom types",
    "bonded groups": "bonded groups",
    "near": "atoms in their neighbourhood",
    "far": "atoms in their surroundings",
}


def _exp(values: Any) -> Array:
    return namespace(values).exp(values)


def prepare(pairs: dict[str, Any]) -> dict[str, Any]:
    """Add the distances that no hyperparameter changes."""
    components = [
        fixed | {name: _distance(fixed, name) for name in ("descriptors", "bulk")} for fixed in pairs["components"]
    ]
    return pairs | {"components": components}


def _distance(sides: dict[str, Any], name: str, weights: Any = 1.0) -> Array:
    """Squared distances, about 1 for a typical pair of standardised rows."""
    left = sides["left"][name]
    if sides["right"] is None:
        return np.zeros(len(left))
    scale = weights / math.sqrt(2 * left.shape[1])
    return scaled_distances(left * scale, sides["right"][name] * scale)


def pick(K: Any, rows: Any, columns: Any = None) -> Any:
    """Some rows and columns, where `None` stands for all of them."""
    if columns is not None and (rows is None or len(rows) >= len(K)):
        return pick(_take(K, columns, 1), rows)
    return _take(_take(K, rows, 0), columns, 1)


def _take(K: Any, index: Any, axis: int) -> Any:
    # Indexing would leave columns in Fortran order, which slows all that follows.
    return K if index is None else namespace(K, index).take(K, index, axis, mode="clip")


class Terms(NamedTuple):
    """Terms of the kernel before their amplitudes, and the indices that spread them over pairs of systems."""

    matrices: dict[str, Array]
    rows: Any = None
    columns: Any = None

    def spread(self, K: Array) -> Array:
        return pick(K, self.rows, self.columns)


def _component_terms(theta: Theta, place: int, fixed: dict[str, Any], several: bool) -> Terms:
    reach = _exp(2 * theta["length"][place]) / 3
    plain = Matern32().profile(fixed["descriptors"] * reach[0])
    relevant = _distance(fixed, "descriptors", _exp(theta["relevance"][place]))
    own = {label: fixed[name] for name, label in _SUMS.items()} | {
        "descriptors": plain,
        "relevant descriptors": Matern32().profile(relevant * reach[1]),
        "bulk descriptors": Matern32().profile(fixed["bulk"] * reach[2]),
        "average atom": Matern32().profile(fixed["average atom"] * reach[3]),
        "substructures": fixed["morgan"],
        "atom pairs": fixed["pairs"],
        "atoms by descriptors": plain * fixed["near"],
        "substructures by descriptors": plain * fixed["morgan"],
    }
    if several:
        own["itself"] = fixed["itself"]
    return Terms({f"{place}: {name}": K for name, K in own.items()}, fixed["rows"], fixed["columns"])


def terms(theta: Theta, pairs: dict[str, Any]) -> list[Terms]:
    """The terms of each component, whose names start with its place, and then those of whole systems."""
    several, numeric = len(pairs["components"]) > 1, pairs["numeric"]
    each = [_component_terms(theta, place, fixed, several) for place, fixed in enumerate(pairs["components"])]

    @cache
    def spread(place: int, name: str) -> Array:
        return each[place].spread(each[place].matrices[f"{place}: {name}"])

    def product(name: str, without: int | None = None) -> Array:
        return reduce(mul, (spread(place, name) for place in range(len(each)) if place != without))

    whole = {}
    if several:
        whole["descriptors together"] = product("relevant descriptors")
        whole["substructures together"] = product("substructures")
    if (left := numeric["left"]["inputs"]).shape[1]:
        weights = _exp(theta["numeric"] + theta["length"][-1, 0])
        whole["inputs"] = Matern52().profile(_distance(numeric, "inputs", weights))
        dot = (left * left).sum(axis=1) if numeric["right"] is None else left @ numeric["right"]["inputs"].T
        whole["linear in inputs"] = dot / left.shape[1]
        if each:
            whole["inputs by descriptors"] = whole["inputs"] * product("relevant descriptors")
    for place in range(len(each) * several):
        others = product("relevant descriptors", without=place)
        whole[f"{place}: average atom by the others"] = spread(place, "average atom") * others
    return [*each, Terms(whole)]


def magnitude_of(theta: Theta, pairs: dict[str, Any]) -> Any:
    """A factor on the levels. One ion matters more beside a strongly bound partner than beside a weak one."""
    if not theta["magnitude"].size:
        return 1.0

    def side(name: str, index: str) -> Array:
        shares = [
            pick(fixed[name]["bulk"] @ weights, fixed[index]) / math.sqrt(len(weights))
            for fixed, weights in zip(pairs["components"], theta["magnitude"], strict=True)
        ]
        return _exp(sum(shares))

    left = side("left", "rows")
    return left**2 if pairs["same"].ndim == 1 else left[:, None] * side("right", "columns")
