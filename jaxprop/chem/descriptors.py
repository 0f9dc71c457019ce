"""Two-dimensional descriptors, from RDKit and from Mordred."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from jaxprop.chem.featuriser import Featuriser


def _finite(values: Any) -> np.ndarray:
    values = np.array(values, float)
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True)
class RDKitDescriptors(Featuriser):
    """All of RDKit's descriptors, about 220."""

    block = "rdkit"
    milliseconds = 2.5

    @property
    def names(self) -> tuple[str, ...]:
        from rdkit.Chem import Descriptors

        return tuple(name for name, _ in Descriptors.descList)

    def of(self, mol: Any) -> np.ndarray:
        from rdkit.Chem import Descriptors

        return _finite(list(Descriptors.CalcMolDescriptors(mol, missingVal=np.nan).values()))


@cache
def _mordred() -> Any:
    from mordred import Calculator, descriptors

    return Calculator(descriptors, ignore_3D=True)


@dataclass(frozen=True)
class MordredDescriptors(Featuriser):
    """Mordred's 2-D descriptors, about 1,600."""

    block = "mordred"
    milliseconds = 50.0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(descriptor) for descriptor in _mordred().descriptors)

    def of(self, mol: Any) -> np.ndarray:
        return _finite(list(_mordred()(mol).fill_missing(np.nan)))
