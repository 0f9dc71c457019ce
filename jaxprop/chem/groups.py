"""The 424 Marrero-Gani groups, through ugropy."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from rdkit import Chem

from jaxprop.chem.featuriser import Featuriser


def _models() -> tuple[Any, ...]:
    from ugropy import abdulelah_gani

    return abdulelah_gani.primary_model, abdulelah_gani.secondary_model, abdulelah_gani.tertiary_model


@cache
def _columns() -> dict[tuple[int, str], int]:
    """Each group's column, by its order and name."""
    numbers = {
        (order, name): int(number) - 1
        for order, model in enumerate(_models(), 1)
        for name, number in model.subgroups_info["group_number"].items()
    }
    return dict(sorted(numbers.items(), key=lambda item: item[1]))


@dataclass(frozen=True)
class GroupCounts(Featuriser):
    """Counts of the groups. A molecule whose atoms the first-order groups don't all cover is a row of NaN."""

    block = "groups"
    milliseconds = 8.0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for _, name in _columns())

    @property
    def orders(self) -> tuple[int, ...]:
        """Whether each group is of the first, second or third order."""
        return tuple(order for order, _ in _columns())

    def of(self, mol: Any) -> np.ndarray:
        counts = np.zeros(len(_columns()))
        for order, model in enumerate(_models(), 1):
            try:
                # ugropy changes the aromaticity of the molecule that it is given.
                found = model.get_groups(Chem.Mol(mol), "mol").subgroups
            except Chem.MolSanitizeException:
                return counts + np.nan
            if order == 1 and not found:
                return counts + np.nan
            for name, count in found.items():
                counts[_columns()[order, name]] = count
        return counts
