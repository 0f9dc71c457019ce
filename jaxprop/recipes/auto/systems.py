"""The distinct systems of a table, and the inputs of the covariance between them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxprop.numerics.batching import pad_rows
from jaxprop.numerics.parameters import Module, replace
from jaxprop.transforms.inputs import Standardise

if TYPE_CHECKING:
    from jaxprop.recipes.auto.molecules import Molecules


def coarse(size: int) -> int:
    """Round up to one of a few sizes, as the covariance is slow to compile."""
    return -(-size // 64) * 64


class Systems(Module):
    """Distinct combinations of molecules and numeric inputs.

    Attributes:
        molecule: Systems × components: each one's place in that component's `molecules`.
        numeric: Their standardised numeric inputs.
    """

    molecules: tuple["Molecules", ...]
    molecule: np.ndarray
    numeric: np.ndarray
    scaling: Standardise

    @classmethod
    def of(
        cls, smiles: list[list[str]], numeric: np.ndarray, training: "Systems | None" = None
    ) -> tuple["Systems", np.ndarray]:
        """The systems of some rows, and each row's system."""
        molecules, codes = [], []
        for place, texts in enumerate(smiles):
            from jaxprop.recipes.auto.molecules import Molecules

            code, distinct = pd.factorize(np.array(texts, object))
            molecules.append(Molecules.of(distinct.tolist(), training.molecules[place] if training else None))
            codes.append(code)
        keys, system = np.unique(
            np.column_stack([*codes, numeric, np.zeros(len(numeric))]), axis=0, return_inverse=True
        )
        values = keys[:, len(codes) : -1]
        scaling = Standardise().fit(values, np.ones(len(values))) if training is None else training.scaling
        return cls(
            tuple(molecules), keys[:, : len(codes)].astype(int), np.asarray(scaling(values)), scaling
        ), system.ravel()

    @property
    def count(self) -> int:
        return len(self.molecule)

    def take(self, rows: Any) -> "Systems":
        return replace(self, molecule=self.molecule[rows], numeric=self.numeric[rows])

    def padded(self, size: int) -> "Systems":
        return self.take(pad_rows(np.arange(self.count), size))

    def smiles(self) -> list[np.ndarray]:
        """Each component's SMILES for each system."""
        return [np.array(bank.smiles, object)[rows] for bank, rows in zip(self.molecules, self.molecule.T, strict=True)]

    def descriptors(self) -> np.ndarray:
        """The components' descriptors, side by side."""
        return np.hstack([bank.descriptors[rows] for bank, rows in zip(self.molecules, self.molecule.T, strict=True)])

    def _distinct(self, place: int) -> tuple[np.ndarray, np.ndarray | None]:
        """A component's molecules, and each system's place among them, unless few systems share one."""
        rows, size = self.molecule[:, place], coarse(len(self.molecules[place].smiles))
        if size >= self.count:
            return rows, None
        distinct, index = np.unique(rows, return_inverse=True)
        return pad_rows(distinct, size), index

    def against(self, other: "Systems", training: bool = False) -> dict[str, Any]:
        """The covariance's inputs for each pair of one of these systems and one of the others.

        A component's inputs are between its distinct molecules, which `rows` and `columns` spread over the systems.
        """
        # What is peculiar to a system of numbers alone is noise: predictions stay smooth through it.
        same = np.full((self.count, other.count), bool(self.molecules) or training)
        for mine, theirs in zip(self.numeric.T, other.numeric.T, strict=True):
            same &= mine[:, None] == theirs
        components = []
        for place, (bank, their_bank) in enumerate(zip(self.molecules, other.molecules, strict=True)):
            (left, rows), (right, columns) = self._distinct(place), other._distinct(place)
            in_theirs = pd.Index(their_bank.smiles).get_indexer(pd.Index(bank.smiles))
            same &= in_theirs[self.molecule[:, place], None] == other.molecule[:, place]
            components.append(
                bank.against(left, their_bank, right)
                | {"itself": in_theirs[left, None] == right, "rows": rows, "columns": columns}
                | {"left": bank.features(left), "right": their_bank.features(right)}
            )
        numeric = {"left": {"inputs": self.numeric}, "right": {"inputs": other.numeric}}
        return {"components": components, "same": same, "numeric": numeric}

    def with_themselves(self) -> dict[str, Any]:
        """The same, for each system and itself."""
        components = []
        for place, bank in enumerate(self.molecules):
            left, rows = self._distinct(place)
            components.append(
                bank.with_themselves(left)
                | {"itself": np.ones(len(left), bool), "rows": rows, "columns": None}
                | {"left": bank.features(left), "right": None}
            )
        numeric = {"left": {"inputs": self.numeric}, "right": None}
        return {"components": components, "same": np.ones(self.count, bool), "numeric": numeric}
