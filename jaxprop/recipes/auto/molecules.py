"""The distinct molecules of one component, and their similarities, which no hyperparameter changes."""

from typing import Any

import equinox as eqx
import numpy as np
from scipy import sparse

from jaxprop.chem.descriptors import RDKitDescriptors
from jaxprop.chem.graph import REACHES, GraphFeatures
from jaxprop.kernels.molecular import overlap
from jaxprop.models.pipeline import Preparation, fit_steps
from jaxprop.numerics.parameters import Module, replace
from jaxprop.recipes.auto.terms import pick
from jaxprop.transforms.inputs import Arcsinh, Impute, Standardise

#: Compared by the min-max similarity of their counts.
SIMILAR = ("morgan", "pairs")
#: Compared by dot products, so that a property can be a sum over them.
ADDITIVE = ("formula", "atom types", "bonded groups")
#: Size, polarity and shape: few enough for their distance to stay meaningful.
BULK = (
    "MolLogP", "MolMR", "TPSA", "MolWt", "HeavyAtomCount", "NumHDonors", "NumHAcceptors", "NumRotatableBonds",
    "FractionCSP3", "RingCount", "NumAromaticRings", "LabuteASA", "MaxPartialCharge", "MinPartialCharge",
    "NumHeteroatoms", "HallKierAlpha", "BalabanJ",
)  # fmt: skip


class Counts(Module):
    """Sparse counts over the training set's substructures.

    Attributes:
        size: Each row's dot product with itself, which also counts the substructures that are new.
    """

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    size: np.ndarray
    vocabulary: np.ndarray

    @classmethod
    def of(cls, tallies: list[np.ndarray], unary: bool, vocabulary: np.ndarray | None) -> "Counts":
        row = np.repeat(np.arange(len(tallies)), [len(tally) for tally in tallies])
        token, value = np.concatenate(tallies).T
        if unary:
            # With a token for each occurrence, a dot product is the sum of the smaller counts.
            occurrence = np.arange(value.sum()) - np.repeat(np.cumsum(value) - value, value)
            token, row, value = (
                (np.repeat(token, value) << 20) + occurrence,
                np.repeat(row, value),
                np.ones_like(occurrence),
            )
        if vocabulary is None:
            vocabulary = np.union1d(token, [np.iinfo(np.int64).max])
        place = np.asarray(np.searchsorted(vocabulary, token))
        known = vocabulary[place] == token
        starts = np.searchsorted(row[known], np.arange(len(tallies) + 1))
        size = np.bincount(row, value**2, len(tallies))
        return cls(value[known].astype(np.float32), place[known].astype(np.int32), starts, size, vocabulary)

    def matrix(self) -> Any:
        return sparse.csr_array((self.values, self.columns, self.starts), (len(self.size), len(self.vocabulary)))


def _sparse_dot(A: Any, B: Any) -> np.ndarray:
    """`A Bᵀ` of whole numbers, exact in float32, with the common columns as one dense product."""
    pairs = np.bincount(A.indices, minlength=A.shape[1]) * np.bincount(B.indices, minlength=B.shape[1])
    common = pairs > A.shape[0] * B.shape[0] / 400
    dense = A[:, common].toarray() @ B[:, common].toarray().T
    return dense.astype(float) + (A[:, ~common] @ B[:, ~common].T).toarray()


class Molecules(Module):
    """Features of distinct molecules, on the scale of a training set.

    Attributes:
        units: What each dot product is divided by: its mean over the training molecules.
    """

    smiles: list[str] = eqx.field(repr=False)
    names: tuple[str, ...] = eqx.field(static=True, repr=False)
    scaling: Preparation = eqx.field(repr=False)
    descriptors: np.ndarray
    counts: dict[str, Counts] = eqx.field(repr=False)
    environments: dict[str, np.ndarray] = eqx.field(repr=False)
    atoms: np.ndarray
    units: dict[str, float] = eqx.field(repr=False)

    @classmethod
    def of(cls, smiles: list[str], training: "Molecules | None" = None) -> "Molecules":
        raw, names = RDKitDescriptors().matrix(smiles), RDKitDescriptors().names
        graphs = GraphFeatures().each(smiles)
        if training is None:
            scaling = fit_steps((Arcsinh(), Impute(), Standardise(clip=6)), raw, np.ones(len(raw)))[0]
        else:
            raw, names, scaling = (
                raw[:, [names.index(name) for name in training.names]],
                training.names,
                training.scaling,
            )
        known = {kind: counts.vocabulary for kind, counts in training.counts.items()} if training else {}
        counts = {
            kind: Counts.of(
                [g.counts[kind] for g in graphs],
                kind in SIMILAR,
                known.get(kind),
            )
            for kind in SIMILAR + ADDITIVE
        }
        environments = {reach: np.array([graph.environments[reach] for graph in graphs]) for reach in REACHES}
        atoms = np.array([graph.atoms for graph in graphs], float)
        found = cls(smiles, names, scaling, np.asarray(scaling.inputs(raw)), counts, environments, atoms, {})
        return replace(found, units=found._units() if training is None else training.units)

    def _sizes(self, rows: Any) -> dict[str, np.ndarray]:
        """Each molecule's dot product with itself."""
        sizes = {kind: counts.size[rows] for kind, counts in self.counts.items()}
        return sizes | {
            reach: np.einsum("ij,ij->i", F[rows], F[rows], dtype=float) for reach, F in self.environments.items()
        }

    def _units(self) -> dict[str, float]:
        sizes = self._sizes(slice(None))
        centre = np.einsum("i,ij->j", 1 / self.atoms, self.environments["far"]) / len(self.atoms)
        spread = np.mean(sizes["far"] / self.atoms**2) - centre @ centre
        return {name: float(sizes[name].mean()) for name in (*ADDITIVE, *REACHES)} | {
            "average atom": max(2 * float(spread), 1.0)
        }

    def _similarities(self, dots: dict[str, Any], own: dict[str, Any], other: dict[str, Any]) -> dict[str, np.ndarray]:
        """From dot products and sizes, which include the atom counts and broadcast against each other."""
        found: dict[str, Any] = {kind: overlap(dots[kind], own[kind] + other[kind]) for kind in SIMILAR}
        found |= {name: dots[name] / self.units[name] for name in (*ADDITIVE, *REACHES)}
        lengths = own["far"] / own["atoms"] ** 2 + other["far"] / other["atoms"] ** 2
        apart = lengths - 2 * dots["far"] / (own["atoms"] * other["atoms"])
        return found | {"average atom": np.maximum(apart, 0) / self.units["average atom"]}

    def against(self, rows: np.ndarray, other: "Molecules", other_rows: np.ndarray) -> dict[str, np.ndarray]:
        """Similarities between some of these molecules and some others, each distinct pair computed once."""
        (a, row), (b, column) = (np.unique(index, return_inverse=True) for index in (rows, other_rows))
        if len(a) == len(rows) and len(b) == len(other_rows):
            a, b = rows, other_rows
        dots = {
            kind: _sparse_dot(counts.matrix()[a], other.counts[kind].matrix()[b])
            for kind, counts in self.counts.items()
        }
        own = {kind: counts.size[a] for kind, counts in self.counts.items()} | {"atoms": self.atoms[a]}
        theirs = {kind: counts.size[b] for kind, counts in other.counts.items()} | {"atoms": other.atoms[b]}
        for reach, features in self.environments.items():
            A = features[a].astype(float)
            B = A if other is self and np.array_equal(a, b) else other.environments[reach][b].astype(float)
            dots[reach], own[reach], theirs[reach] = (A @ B.T, np.einsum("ij,ij->i", A, A), np.einsum("ij,ij->i", B, B))
        found = self._similarities(dots, {name: size[:, None] for name, size in own.items()}, theirs)
        return found if a is rows else {name: pick(matrix, row, column) for name, matrix in found.items()}

    def with_themselves(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        distinct, row = np.unique(rows, return_inverse=True)
        sizes = self._sizes(distinct) | {"atoms": self.atoms[distinct]}
        return {name: values[row] for name, values in self._similarities(sizes, sizes, sizes).items()}

    def features(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The inputs whose distances depend on hyperparameters."""
        descriptors = self.descriptors[rows]
        return {"descriptors": descriptors, "bulk": descriptors[:, [self.names.index(name) for name in BULK]]}
