"""The numeric matrix that a model sees: each component's features, the numeric inputs, and the state's terms."""

import logging
from typing import TYPE_CHECKING

import equinox as eqx
import numpy as np
import pandas as pd

from jaxprop.errors import ModelFileError, listing
from jaxprop.numerics.parameters import Module
from jaxprop.recipes.inputs import Inputs

if TYPE_CHECKING:
    from jaxprop.chem import Featuriser

# Its features are saved with a model, so that a library that computes them differently is noticed.
_PROBE = "CC(=O)Oc1ccc(Cl)cc1C(=O)NCCO"


def featuriser(kind: str) -> "Featuriser":
    from jaxprop import chem

    return {"rdkit": chem.RDKitDescriptors(), "mordred": chem.MordredDescriptors(), "groups": chem.GroupCounts()}[kind]


class Design(Module):
    """Builds the matrix by feature name, so that it stays the same when a library's list changes."""

    inputs: Inputs
    kind: str = eqx.field(static=True)
    names: tuple[str, ...] = eqx.field(static=True, repr=False)
    probe: np.ndarray | None = eqx.field(repr=False)

    @classmethod
    def of(cls, inputs: Inputs, kind: str = "rdkit") -> "Design":
        if not inputs.components:
            return cls(inputs, kind, (), None)
        return cls(inputs, kind, featuriser(kind).names, featuriser(kind).matrix([_PROBE])[0])

    def check_loaded(self) -> None:
        if self.probe is None:
            return
        if gone := sorted(set(self.names) - set(featuriser(self.kind).names)):
            raise ModelFileError(
                f"The model needs the {self.kind} feature {listing(gone)}, which this installation lacks. "
                "Install the version that it was fitted with, or fit it again."
            )
        same = np.isclose(self._features([_PROBE])[0], self.probe, rtol=1e-5, equal_nan=True)
        if not same.all():
            message = "This installation computes the %s feature %s differently. Fit the model again."
            logging.getLogger("jaxprop").warning(message, self.kind, listing(np.array(self.names)[~same]))

    def _features(self, smiles: list[str]) -> np.ndarray:
        source = featuriser(self.kind)
        return source.matrix(smiles)[:, pd.Index(source.names).get_indexer(pd.Index(self.names))]

    def molecules(self, frame: pd.DataFrame) -> np.ndarray:
        """The components' features, side by side."""
        blocks = [np.empty((len(frame), 0))]
        for name in self.inputs.components:
            codes, distinct = pd.factorize(frame[name])
            blocks.append(self._features(distinct.tolist())[codes])
        return np.hstack(blocks)

    def matrix(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Every column, named like `anion.nH`."""
        inputs, several = self.inputs, len(self.inputs.components) > 1
        names = [f"{owner if several else self.kind}.{name}" for owner in inputs.components for name in self.names]
        numeric = {name: frame[name].to_numpy() for name in inputs.numeric}
        if name := inputs.temperature:
            numeric |= {
                f"1/{name}": 1 / numeric[name],
                f"{name}²": numeric[name] ** 2,
                f"ln {name}": np.log(numeric[name]),
            }
        return pd.DataFrame(
            np.column_stack([self.molecules(frame), *numeric.values()]), frame.index, [*names, *numeric], copy=False
        )
