"""Bringing the fields of an older model file up to date, so that the model predicts as it did."""

from collections.abc import Callable
from typing import Any

import numpy as np

Fields = dict[str, Any]


def _with_even_magnitude(fields: Fields) -> Fields:
    return fields | {"theta": fields["theta"] | {"magnitude": np.zeros((0, 0))}}


#: For each format, what it changed in the fields of each class.
_CHANGES: dict[int, dict[str, Callable[[Fields], Fields]]] = {
    2: {
        "jaxprop.recipes.inputs.Inputs": lambda fields: fields | {"merge_resonance": False},
        "jaxprop.recipes.auto.model.Auto": lambda fields: fields | {"merge_resonance": False},
        "jaxprop.recipes.auto.states.StateBasis": lambda fields: fields | {"ambient": None},
        "jaxprop.recipes.auto.fitted.FittedAuto": _with_even_magnitude,
    }
}


def upgraded(kind: type, fields: Fields, written: int) -> Fields:
    """The fields of a class, from the format that they were written in to the present one."""
    for version, changes in _CHANGES.items():
        for parent in kind.__mro__:
            if version > written and (change := changes.get(f"{parent.__module__}.{parent.__name__}")):
                fields = change(fields)
    return fields
