"""Properties of the elements that RDKit lacks."""

from typing import Any

_PAULING = {
    1: 2.2, 5: 2.04, 6: 2.55, 7: 3.04, 8: 3.44, 9: 3.98, 14: 1.9, 15: 2.19, 16: 2.58, 17: 3.16, 35: 2.96, 53: 2.66,
}  # fmt: skip


def electronegativity(atom: Any) -> float:
    """Pauling's value for the common non-metals, and 2 for the rest."""
    return _PAULING.get(atom.GetAtomicNum(), 2.0)
