"""Reading SMILES. Nothing is stripped or neutralised: a salt keeps its ions, and ions keep their charges."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from rdkit import Chem, rdBase

from jaxprop.chem.resonance import usual_form
from jaxprop.errors import InputError

MAX_SMILES_LENGTH = 5000
MAX_HEAVY_ATOMS = 500


class Parsed(NamedTuple):
    """A canonical SMILES, or `None` and the reason."""

    smiles: str | None
    problem: str = ""


def molecule(smiles: str) -> Any:
    """The RDKit molecule of a SMILES, or `None`."""
    options = Chem.SmilesParserParams()
    # Otherwise "CC O" would be read as ethane, with the name "O".
    options.parseName = False
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(smiles, options)


@lru_cache(maxsize=100_000)
def _parse_text(text: str) -> Parsed:
    mol = molecule(text) if text.isascii() and text.isprintable() else None
    if mol is None or not mol.GetNumAtoms():
        return Parsed(None, f"'{text[:60]}' is not a valid SMILES")
    if mol.GetNumHeavyAtoms() > MAX_HEAVY_ATOMS:
        return Parsed(None, f"the molecule has more than {MAX_HEAVY_ATOMS} heavy atoms")
    if ":" in text:
        for atom in mol.GetAtoms():
            atom.SetAtomMapNum(0)
    written = Chem.MolToSmiles(mol)
    if (again := molecule(written)) is None:
        return Parsed(None, f"'{text[:60]}' has an aromatic system that RDKit can't write back")
    return Parsed(Chem.MolToSmiles(again) if ":" in text else written)


def parse(cell: Any, merge_resonance: bool = False) -> Parsed:
    """Read a table's cell as a molecule, if asked with its ions in their usual resonance form."""
    text = cell.strip() if isinstance(cell, str) else "" if cell is None or str(cell) in ("nan", "<NA>") else str(cell)
    if not text:
        return Parsed(None, "the SMILES is empty")
    if len(text) > MAX_SMILES_LENGTH:
        return Parsed(None, f"the SMILES is longer than {MAX_SMILES_LENGTH} characters")
    parsed = _parse_text(text)
    return Parsed(usual_form(parsed.smiles)) if merge_resonance and parsed.smiles else parsed


def canonical(smiles: Iterable[Any], merge_resonance: bool = False) -> list[str]:
    """One spelling for each molecule, or an error that names the first that can't be read."""
    found = []
    for row, cell in enumerate([smiles] if isinstance(smiles, str) else smiles):
        parsed = parse(cell, merge_resonance)
        if parsed.smiles is None:
            raise InputError(f"Row {row} (counting from 0): {parsed.problem}.")
        found.append(parsed.smiles)
    return found


@lru_cache(maxsize=100_000)
def ions(smiles: str) -> tuple[str, str] | None:
    """The cation and the anion, if a canonical SMILES has one kind of each and nothing else."""
    parts = set(smiles.split("."))
    if len(parts) != 2:
        return None
    (low, anion), (high, cation) = sorted((charge(part), part) for part in parts)
    return (canonical(cation)[0], canonical(anion)[0]) if low < 0 < high else None


@lru_cache(maxsize=100_000)
def charge(smiles: str) -> int:
    return int(Chem.GetFormalCharge(molecule(smiles)))


@lru_cache(maxsize=100_000)
def elements(smiles: str) -> frozenset[str]:
    return frozenset(atom.GetSymbol() for atom in molecule(smiles).GetAtoms())
