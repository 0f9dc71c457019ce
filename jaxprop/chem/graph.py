"""What the default model knows of a molecule's graph: substructure counts and atom environments.

A saved model holds these features, so changing them needs a new model-file version.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors, rdPartialCharges

from jaxprop.chem.elements import electronegativity
from jaxprop.chem.featuriser import Calculation
from jaxprop.chem.fingerprints import atom_pair_generator, morgan_generator

_ELEMENTS = np.array([6, 7, 8, 9, 16, 17, 35, 53, 15, 14])
_HALOGENS = np.array([9, 17, 35, 53])
#: For each reach: how much the atoms at each distance count, and the number of random frequencies.
REACHES = {"near": ((1.0, 0.5), 2048), "far": ((1.0, 0.5, 0.35, 0.25, 0.18), 1024)}


class Graph(NamedTuple):
    """A molecule's features.

    Attributes:
        counts: For each kind of substructure, a row of identifier and count for each one present.
        environments: For each reach, the sum over atoms of random Fourier features of their surroundings.
            The dot product of two such sums is a Matérn-3/2 kernel summed over all pairs of atoms.
    """

    counts: dict[str, np.ndarray]
    environments: dict[str, np.ndarray]
    atoms: int


def _atom_properties(mol: Any) -> np.ndarray:
    """A row for each atom, scaled so that a chemically distinct atom lies about one unit away."""
    rdPartialCharges.ComputeGasteigerCharges(mol)
    rings = mol.GetRingInfo()
    raw = [
        (
            atom.GetAtomicNum(), atom.GetTotalNumHs(), atom.GetDegree(), atom.GetIsAromatic(),
            rings.MinAtomRingSize(atom.GetIdx()), rings.NumAtomRings(atom.GetIdx()), int(atom.GetHybridization()),
            atom.GetFormalCharge(), atom.GetDoubleProp("_GasteigerCharge"), atom.GetDoubleProp("_GasteigerHCharge"),
            any(bond.GetIsConjugated() for bond in atom.GetBonds()), electronegativity(atom),
        )
        for atom in mol.GetAtoms()
    ]  # fmt: skip
    (number, hydrogens, degree, aromatic, ring, in_rings, hybrid, formal, partial, on_hydrogens, conjugated, pull) = (
        np.nan_to_num(np.array(raw, float)).T
    )
    strong = [
        *(number == _ELEMENTS[:, None]), np.isin(number, _HALOGENS), pull, aromatic, (ring > 0) & (ring < 5),
        hybrid == int(Chem.HybridizationType.SP), (number != 6) & (hydrogens > 0),
    ]  # fmt: skip
    medium = [
        np.digitize(number, [3, 11, 19, 37]),
        hydrogens,
        ring > 0,
        hybrid == int(Chem.HybridizationType.SP2),
        formal,
    ]
    weak = [degree, ring == 5, conjugated, in_rings > 1]
    polar = [
        3 * partial.clip(-1, 1), 3 * on_hydrogens.clip(-1, 1),
        np.array(rdMolDescriptors._CalcCrippenContribs(mol))[:, 0],
        np.array(rdMolDescriptors._CalcTPSAContribs(mol)) / 30,
    ]  # fmt: skip
    return np.vstack([0.7 * np.array(strong), 0.5 * np.array(medium), 0.4 * np.array(weak), polar]).T


@cache
def _frequencies(inputs: int, count: int) -> np.ndarray:
    # NumPy promises that RandomState's stream never changes, which saved models rely on.
    random = np.random.RandomState(inputs)
    return (random.normal(size=(inputs, count)) / np.sqrt(random.chisquare(3, count) / 3) / 2).astype(np.float32)


def _environments(mol: Any) -> dict[str, np.ndarray]:
    atoms, distance, found = _atom_properties(mol), Chem.GetDistanceMatrix(mol), {}
    for name, (weights, count) in REACHES.items():
        shells = np.hstack([weight * (distance == step) @ atoms for step, weight in enumerate(weights)])
        phase = shells.astype(np.float32) @ _frequencies(shells.shape[1], count)
        found[name] = np.concatenate([np.cos(phase).sum(axis=0), np.sin(phase).sum(axis=0)]).astype(np.float16)
    return found


def _formula(mol: Any) -> Counter:
    """Counts of elements, of bonds by their elements and type, and of rings by size."""
    numbers = [atom.GetAtomicNum() for atom in mol.GetAtoms()]
    counts = Counter(numbers)
    for bond in mol.GetBonds():
        low, high = sorted((numbers[bond.GetBeginAtomIdx()], numbers[bond.GetEndAtomIdx()]))
        counts[(int(bond.GetBondType()) + 1) * 10**6 + low * 1000 + high] += 1
    counts.update(200 + len(ring) for ring in mol.GetRingInfo().AtomRings())
    return counts


@dataclass(frozen=True)
class GraphFeatures(Calculation):
    milliseconds = 1.5

    def of(self, mol: Any) -> Graph:
        with_hydrogens = Chem.AddHs(mol)
        fingerprints = {
            "morgan": morgan_generator(2).GetSparseCountFingerprint(mol),
            "pairs": atom_pair_generator().GetSparseCountFingerprint(mol),
            "atom types": morgan_generator(0).GetSparseCountFingerprint(mol),
            "bonded groups": morgan_generator(1).GetSparseCountFingerprint(with_hydrogens),
        }
        tallies = {name: found.GetNonzeroElements() for name, found in fingerprints.items()}
        tallies["formula"] = _formula(with_hydrogens)
        counts = {name: np.array(list(tally.items()), np.int64).reshape(-1, 2) for name, tally in tallies.items()}
        return Graph(counts, _environments(mol), mol.GetNumAtoms())
