"""One resonance form for each ion, as people write an imidazolium's charge on either nitrogen."""

from functools import lru_cache
from typing import Any

import numpy as np
from rdkit import Chem, rdBase

from jaxprop.chem.elements import electronegativity

# Listing the forms of a larger ion can take minutes, so it stays as it was written.
_MOST_CONJUGATED_BONDS = 30


def _preference(form: Any) -> tuple:
    """Few charges, full octets, aromatic rings, electrons on the atoms that pull hardest, and a central charge."""
    atoms = list(form.GetAtoms())
    charges = np.array([atom.GetFormalCharge() for atom in atoms])
    return (
        charges @ charges,
        sum(atom.GetAtomicNum() == 6 and atom.GetFormalCharge() > 0 for atom in atoms),
        -sum(atom.GetIsAromatic() for atom in atoms),
        round(charges @ [electronegativity(atom) for atom in atoms], 2),
        np.abs(charges) @ Chem.GetDistanceMatrix(form).sum(axis=1),
        Chem.MolToSmiles(form),
    )


def _usual_ion(smiles: str) -> str:
    if (mol := Chem.MolFromSmiles(smiles)) is None:
        return smiles
    conjugated = sum(bond.GetIsConjugated() for bond in mol.GetBonds())
    if not Chem.GetFormalCharge(mol) or not 0 < conjugated <= _MOST_CONJUGATED_BONDS:
        return smiles
    written = {Chem.MolToSmiles(form) for form in Chem.ResonanceMolSupplier(mol, maxStructs=100) if form is not None}
    forms = [form for text in written if (form := Chem.MolFromSmiles(text)) is not None]
    return Chem.MolToSmiles(min([mol, *forms], key=_preference))


@lru_cache(maxsize=100_000)
def usual_form(smiles: str) -> str:
    """A canonical SMILES with each ion in the same resonance form, whichever it was written in."""
    if "+" not in smiles and "-" not in smiles:
        return smiles
    parts = smiles.split(".")
    with rdBase.BlockLogs():
        usual = [_usual_ion(part) for part in parts]
        return smiles if usual == parts else Chem.MolToSmiles(Chem.MolFromSmiles(".".join(usual)))
