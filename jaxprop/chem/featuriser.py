"""Computing something for each distinct molecule: once, and on all cores."""

import abc
import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from rdkit import rdBase

from jaxprop.chem.molecules import canonical, molecule
from jaxprop.workers import cores, in_worker, processes

if TYPE_CHECKING:
    import pandas as pd

_CACHE_ENTRIES = 30_000
# Less work than this is over before worker processes have started.
_PARALLEL_MILLISECONDS = 1500
_cache: OrderedDict[tuple[Any, str], Any] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class Calculation(abc.ABC):
    """A function of a molecule, whose recent results are kept in memory."""

    milliseconds: ClassVar[float] = 0.1

    @abc.abstractmethod
    def of(self, mol: Any) -> Any:
        """The result for one RDKit molecule."""

    def each(self, smiles: list[str]) -> list[Any]:
        """The result for each canonical SMILES."""
        with _lock:
            known = {text: _cache[self, text] for text in smiles if (self, text) in _cache}
        missing = [text for text in dict.fromkeys(smiles) if text not in known]
        if len(missing) * self.milliseconds > _PARALLEL_MILLISECONDS and cores() > 1 and not in_worker():
            results = processes().map(partial(_compute, self), missing, chunksize=max(1, int(60 / self.milliseconds)))
        else:
            results = map(partial(_compute, self), missing)
        new = dict(zip(missing, results, strict=True))
        with _lock:
            _cache.update({(self, text): result for text, result in new.items()})
            while len(_cache) > _CACHE_ENTRIES:
                _cache.popitem(last=False)
        return [known[text] if text in known else new[text] for text in smiles]


def _compute(calculation: Calculation, smiles: str) -> Any:
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        return calculation.of(molecule(smiles))


@dataclass(frozen=True)
class Featuriser(Calculation):
    """A row of named numbers for each molecule. One that can't be computed is NaN."""

    #: The prefix of its columns, by which a kernel can choose them all.
    block: ClassVar[str]

    @property
    @abc.abstractmethod
    def names(self) -> tuple[str, ...]: ...

    def matrix(self, smiles: list[str]) -> np.ndarray:
        """A row for each canonical SMILES."""
        return np.array(self.each(smiles), float).reshape(len(smiles), len(self.names))

    def __call__(self, smiles: Iterable[Any]) -> "pd.DataFrame":
        """A row for each SMILES, with columns named like `rdkit.MolWt`."""
        import pandas as pd

        index = smiles.index if isinstance(smiles, pd.Series) else None
        return pd.DataFrame(self.matrix(canonical(smiles)), index, [f"{self.block}.{name}" for name in self.names])
