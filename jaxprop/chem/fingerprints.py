"""Counts of substructures, folded to a fixed length."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from rdkit.Chem import rdFingerprintGenerator

from jaxprop.chem.featuriser import Featuriser


@cache
def morgan_generator(radius: int, size: int = 2048) -> Any:
    return rdFingerprintGenerator.GetMorganGenerator(radius=radius, fpSize=size)


@cache
def atom_pair_generator(size: int = 2048) -> Any:
    return rdFingerprintGenerator.GetAtomPairGenerator(fpSize=size)


@dataclass(frozen=True)
class MorganCounts(Featuriser):
    """Circular substructures up to a radius."""

    radius: int = 2
    size: int = 2048

    block = "morgan"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.size)))

    def of(self, mol: Any) -> np.ndarray:
        return morgan_generator(self.radius, self.size).GetCountFingerprintAsNumPy(mol)


@dataclass(frozen=True)
class AtomPairCounts(Featuriser):
    """Pairs of atom types, with the number of bonds between them."""

    size: int = 2048

    block = "pairs"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.size)))

    def of(self, mol: Any) -> np.ndarray:
        return atom_pair_generator(self.size).GetCountFingerprintAsNumPy(mol)
