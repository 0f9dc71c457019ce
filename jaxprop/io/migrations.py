"""Bringing the fields of an older model file up to date, so that the model predicts as it did."""

from collections.abc import Callable
from typing import Any

import numpy as np

Fields = dict[str, Any]


def _without_newer_mixture_terms(fields: Fields) -> Fields:
    """No varying magnitude, no bend, and a weight of zero for each component's term with the others."""
    theta = fields["theta"] | {"magnitude": np.zeros((0, 0)), "bend": np.zeros(0)}
    if (components := len(theta["relevance"])) > 1:
        # Amplitudes are divided by the number of terms.
        amplitudes = theta["amplitude"] + np.log1p(components / len(theta["amplitude"]))
        theta["amplitude"] = np.append(amplitudes, np.full(components, -np.inf))
        if len(theta["slope amplitude"]):
            theta["slope amplitude"] = np.append(theta["slope amplitude"], np.zeros(components))
    return fields | {"theta": theta}


#: For each format, what it changed in the fields of each class.
_CHANGES: dict[int, dict[str, Callable[[Fields], Fields]]] = {
    2: {
        "jaxprop.recipes.inputs.Inputs": lambda fields: fields | {"merge_resonance": False},
        "jaxprop.recipes.auto.model.Auto": lambda fields: fields | {"merge_resonance": False},
        "jaxprop.recipes.auto.states.StateBasis": lambda fields: fields | {"ambient": None},
        "jaxprop.recipes.auto.fitted.FittedAuto": _without_newer_mixture_terms,
    }
}


def upgraded(kind: type, fields: Fields, written: int) -> Fields:
    """The fields of a class, from the format that they were written in to the present one."""
    for version, changes in _CHANGES.items():
        for parent in kind.__mro__:
            if version > written and (change := changes.get(f"{parent.__module__}.{parent.__name__}")):
                fields = change(fields)
    return fields
