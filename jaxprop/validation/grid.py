"""The settings that a sweep tries."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxprop.errors import require
from jaxprop.models.base import Model
from jaxprop.numerics.parameters import sites, with_parameters

Setting = dict[str, Any]
GridLike = Mapping[str, Any] | Sequence[Setting] | None


@dataclass(frozen=True)
class Grid:
    """Settings in order. From a mapping they are the product of its `axes`; from a list, that list."""

    settings: list[Setting]
    axes: dict[str, list[Any]] | None

    @classmethod
    def of(cls, grid: "GridLike | Grid") -> "Grid":
        if isinstance(grid, Grid):
            return grid
        if grid is None or isinstance(grid, Mapping):
            axes = {path: _values(path, values) for path, values in (grid or {}).items()}
            return cls([dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values())], axes)
        require(len(grid) and all(isinstance(s, Mapping) for s in grid), "A grid is a dict, or a list of dicts.")
        return cls([dict(setting) for setting in grid], None)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.settings),) if self.axes is None else tuple(map(len, self.axes.values()))

    def edges(self, index: int) -> list[str]:
        """The numeric axes, of three values or more, at whose end a setting lies."""
        numeric = {p: v for p, v in (self.axes or {}).items() if len(v) > 2 and all(map(np.isreal, map(_scalar, v)))}
        return [path for path, values in numeric.items() if self.settings[index][path] in (min(values), max(values))]


def _scalar(value: Any) -> Any:
    return value if isinstance(value, int | float) else 1j


def _values(path: str, values: Any) -> list[Any]:
    listed = hasattr(values, "__iter__") and not isinstance(values, str)
    require(listed, f"The grid needs a list of values for '{path}'.")
    values = [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]
    require(values, f"The grid has no values for '{path}'.")
    return values


def random_grid(space: Mapping[str, Any], count: int, seed: int = 0) -> list[Setting]:
    """Settings drawn at random. Each entry of `space` is a list of values or a SciPy distribution."""
    from sklearn.model_selection import ParameterSampler

    space = {path: v if hasattr(v, "rvs") else _values(path, v) for path, v in space.items()}
    if all(isinstance(values, list) for values in space.values()):
        count = min(count, int(np.prod([len(values) for values in space.values()])))
    return list(ParameterSampler(space, count, random_state=seed))


def configure(model: Model, setting: Setting) -> Model:
    """The model at a setting, which it will not learn its way out of."""
    for path, value in setting.items():
        owner, _, name = path.rpartition(".")
        holder = sites(model).get(owner)
        if holder and hasattr(holder.value, "set_params"):
            from sklearn.base import clone

            path, value = owner, clone(holder.value).set_params(**{name: value})
        model = with_parameters(model, {path: value})
    return model.holding(setting)


@dataclass(frozen=True)
class Family:
    """Settings that share a compiled program, because they differ only in parameter values.

    Attributes:
        model: The model at the first of them.
        values: For each parameter that is set, its stacked values.
        members: Their places in the grid.
    """

    model: Model
    values: dict[str, np.ndarray]
    members: np.ndarray


def families(model: Model, grid: Grid) -> list[Family]:
    """Divide a grid by the program that each setting needs."""
    known = sites(model)
    varying = {path for path, site in known.items() if site.constraint and model.traceable}

    def identity(path: str, value: Any) -> Any:
        if path in varying and value is not None:
            return np.shape(value)
        return repr(value) if isinstance(value, str | int | float | tuple) else id(value)

    groups: dict[Any, list[int]] = {}
    for index, setting in enumerate(grid.settings):
        groups.setdefault(tuple((path, identity(path, v)) for path, v in setting.items()), []).append(index)
    found = []
    for members in groups.values():
        first = grid.settings[members[0]]
        paths = [path for path in first if path in varying and first[path] is not None]
        values = {path: np.array([grid.settings[index][path] for index in members], float) for path in paths}
        for path, stacked in values.items():
            known[path].field.metadata["constraint"].check(path, stacked)
        found.append(Family(configure(model, first), values, np.array(members)))
    return found
