"""Labels that keep related molecules on one side of a split. Pass them as `groups`."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from rdkit import Chem, DataStructs

from jaxprop.chem.fingerprints import morgan_generator
from jaxprop.chem.molecules import canonical, ions, molecule
from jaxprop.chem.resonance import usual_form
from jaxprop.errors import InputError, listing, require

_CLUSTER_SIMILARITY = 0.4
# The first pattern that a cation matches names its family.
_FAMILIES = {
    "imidazolium": "[n+]1cncc1",
    "pyridinium": "[n+]1ccccc1",
    "pyrrolidinium": "[N+]1CCCC1",
    "piperidinium": "[N+]1CCCCC1",
    "morpholinium": "[N+]1CCOCC1",
    "guanidinium": "[$([N+]=C(N)N),$([C+](N)(N)N)]",
    "other aromatic": "[n+]",
    "phosphonium": "[P+]",
    "sulfonium": "[S+]",
    "ammonium": "[N+]",
}


@lru_cache(maxsize=100_000)
def _identity(smiles: str) -> str:
    # Stereoisomers and isotopologues have nearly the same features, so they stay together too.
    marked = any(mark in smiles for mark in "@/\\[")
    return usual_form(Chem.MolToSmiles(molecule(smiles), isomericSmiles=False)) if marked else smiles


def _scaffold(smiles: str) -> str:
    from rdkit.Chem.Scaffolds import MurckoScaffold

    # Acyclic molecules have no scaffold, and must not all become one group.
    return MurckoScaffold.MurckoScaffoldSmiles(mol=molecule(smiles)) or _identity(smiles)


def _ion(side: int) -> Callable[[str], str]:
    def pick(smiles: str) -> str:
        if (pair := ions(smiles)) is None:
            raise InputError(f"'{smiles}' is not a salt of one cation and one anion.")
        return _identity(pair[side])

    return pick


def _family(smiles: str) -> str:
    cation = molecule(_ion(0)(smiles))
    return next(
        (name for name, smarts in _FAMILIES.items() if cation.HasSubstructMatch(Chem.MolFromSmarts(smarts))), "other"
    )


def _clusters(smiles: list[str]) -> list[str]:
    """Each molecule joins the most similar leader, or becomes one if none is similar enough."""
    leaders: list[str] = []
    prints: list[Any] = []
    labels = {}
    for text in sorted(set(map(_identity, smiles))):
        own = morgan_generator(2).GetFingerprint(molecule(text))
        similarity = [*DataStructs.BulkTanimotoSimilarity(own, prints), _CLUSTER_SIMILARITY]
        if (best := int(np.argmax(similarity))) == len(leaders):
            leaders.append(text)
            prints.append(own)
        labels[text] = leaders[best]
    return [labels[_identity(text)] for text in smiles]


_LABELS: dict[str, Callable[[str], str]] = {
    "molecule": _identity,
    "salt": _identity,
    "scaffold": _scaffold,
    "cation": _ion(0),
    "anion": _ion(1),
    "family": _family,
}
KINDS = (*_LABELS, "cluster")


def group_by(smiles: Iterable[Any], kind: str = "molecule") -> np.ndarray:
    """A label for each SMILES.

    Args:
        smiles: Molecules, or salts written as `cation.anion` in either order.
        kind: `molecule` or `salt`, however it is written; its Bemis-Murcko `scaffold`; its `cluster` by
            Morgan similarity; or a salt's `cation`, `anion`, or cation `family`.
    """
    require(kind in KINDS, f"Molecules can be grouped by {listing(KINDS)}, not by '{kind}'.")
    texts = canonical(smiles, merge_resonance=True)
    if kind == "cluster":
        return np.array(_clusters(texts), object)
    labels = {text: _LABELS[kind](text) for text in set(texts)}
    return np.array([labels[text] for text in texts], object)
