"""The dependence on temperature and pressure, and the compression of rows that it allows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from jaxprop.numerics.parameters import Module, replace

# Directions in which a system's rows vary less than this say nothing beside the noise.
_NEGLIGIBLE = 0.02
# Sources write the same ambient pressure as 100, 101 or 101.325 kPa.
_AMBIENT_SPREAD = 0.02


def _ambient(pressure: np.ndarray) -> float | None:
    """The median pressure, if it is an atmosphere in pascals, bars or a decimal multiple of them."""
    middle = float(np.median(pressure))
    return middle if middle > 0 and abs(middle / 10 ** round(np.log10(middle)) - 1) < _AMBIENT_SPREAD else None


class StateBasis(Module):
    """Functions of the state, made orthonormal over the training rows. The first is constant.

    In temperature they span Arrhenius's `1/T`, the Vogel-Fulcher-Tammann `1/(T - T₀)`, and `T`.

    Attributes:
        ambient: Pressures next to this one count as equal to it. Otherwise the differences between sources
            would pass for a very steep slope.
    """

    coldest: float | None
    typical_pressure: float | None
    ambient: float | None
    centre: Any = None
    whiten: Any = None

    @classmethod
    def of(cls, temperature: np.ndarray | None, pressure: np.ndarray | None, rows: int) -> "StateBasis":
        coldest = None if temperature is None else float(temperature.min())
        typical = None if pressure is None else float(np.abs(pressure).mean()) or 1.0
        basis = cls(coldest, typical, None if pressure is None else _ambient(pressure))
        raw, floors = basis._raw(temperature, pressure, rows)
        centred = raw - raw.mean(axis=0)
        # The floors stop a state that barely varies from being magnified.
        factor = np.linalg.cholesky(centred.T @ centred / rows + np.diag(floors**2))
        return replace(basis, centre=raw.mean(axis=0), whiten=np.linalg.inv(factor).T)

    def _raw(self, temperature: Any, pressure: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
        terms: list[tuple[Any, float]] = []
        if self.coldest is not None:
            inverse = self.coldest / temperature
            # T₀ is 0.6 of the coldest row. Below that row the term goes on straight, and never diverges.
            inside = np.minimum(inverse, 1)
            terms += [
                (inverse, 1e-2),
                (0.4 * inside / (1 - 0.6 * inside) + 2.5 * (inverse - inside), 2e-3),
                (1 / inverse, 5e-4),
            ]
        if self.typical_pressure is not None:
            if self.ambient is not None:
                spread = _AMBIENT_SPREAD * self.ambient
                pressure = pressure - np.clip(pressure - self.ambient, -spread, spread)
            relative = pressure / self.typical_pressure
            terms += [(relative, 0.3), (np.arcsinh(10 * relative), 0.3)]
            if self.coldest is not None:
                terms.append(((relative - 1) * (inverse - 0.85), 0.05))
        return np.reshape([term for term, _ in terms], (len(terms), rows)).T, np.array([floor for _, floor in terms])

    def __call__(self, temperature: np.ndarray | None, pressure: np.ndarray | None, rows: int) -> np.ndarray:
        return np.column_stack([np.ones(rows), (self._raw(temperature, pressure, rows)[0] - self.centre) @ self.whiten])


class Rows(NamedTuple):
    """Measurements: each one's system, basis functions, standardised target, and relative precision."""

    system: np.ndarray
    basis: np.ndarray
    y: np.ndarray
    weight: np.ndarray


class Summary(NamedTuple):
    """The same information in at most one observation for each system and basis function, sorted by system.

    Attributes:
        projection: Rows × observations, with orthonormal columns, acting on rows times `√weight`.
        scatter: What the projection leaves of each of those rows, which is noise alone.
    """

    system: np.ndarray
    basis: np.ndarray
    y: np.ndarray
    projection: Any
    scatter: np.ndarray


def members(labels: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct label, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def summarise(rows: Rows) -> Summary:
    """Project each system's rows onto the span of its basis functions."""
    root, count = np.sqrt(rows.weight), len(rows.y)
    if rows.basis.shape[1] == 1:
        size = np.sqrt(np.bincount(rows.system, rows.weight))
        projection = sparse.csr_array((root / size[rows.system], (np.arange(count), rows.system)))
        system = np.arange(len(size))
    else:
        each, blocks = members(rows.system), []
        for own in each:
            directions, strength, _ = linalg.svd(rows.basis[own] * root[own, None], full_matrices=False)
            blocks.append(directions[:, strength > _NEGLIGIBLE * root[own].mean()])
        projection = sparse.block_diag(list(map(sparse.coo_array, blocks)), "csr")[np.argsort(np.concatenate(each))]
        system = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    y, scatter = project(projection, root * rows.y)
    return Summary(system, projection.T @ (rows.basis * root[:, None]), y, projection, scatter)


def project(projection: Any, weighted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observations and the scatter of values times `√weight`."""
    y = projection.T @ weighted
    return y, weighted - projection @ y
