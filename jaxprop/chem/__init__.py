"""From SMILES to features and to groups of related molecules. Nothing here uses JAX."""

from jaxprop.chem.descriptors import MordredDescriptors, RDKitDescriptors
from jaxprop.chem.featuriser import Featuriser
from jaxprop.chem.fingerprints import AtomPairCounts, MorganCounts
from jaxprop.chem.grouping import group_by
from jaxprop.chem.groups import GroupCounts
from jaxprop.chem.molecules import canonical

__all__ = [
    "AtomPairCounts", "Featuriser", "GroupCounts", "MordredDescriptors", "MorganCounts", "RDKitDescriptors",
    "canonical", "group_by",
]  # fmt: skip
