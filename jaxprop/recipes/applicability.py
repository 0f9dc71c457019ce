"""Whether a table's row is like those that a model was trained on, and if not, why."""

from collections import defaultdict
from typing import Any

import equinox as eqx
import numpy as np
import pandas as pd

from jaxprop.errors import listing
from jaxprop.numerics.parameters import Module
from jaxprop.recipes.design import Design
from jaxprop.recipes.training import Training
from jaxprop.uncertainty.domain import FEW_INPUTS, Domain, domain_from_errors, fit_domain

# Beside molecules, a numeric input may pass its training range by this share of that range.
_MARGIN = 0.1


def domain_inputs(design: Design, frame: pd.DataFrame) -> np.ndarray:
    """What distance is measured in: descriptors if there are molecules, or else the numeric inputs."""
    return design.molecules(frame) if design.inputs.components else frame[list(design.inputs.numeric)].to_numpy(float)


class Applicability(Module):
    """The domain, with the elements and the ranges of the training rows."""

    design: Design
    domain: Domain
    elements: tuple[str, ...] = eqx.field(static=True)
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, training: Training, auto: Any = None) -> "Applicability":
        """Calibrated from `auto`'s own GP if there is one, and otherwise from a GP fitted for the purpose."""
        inputs, frame, design = training.inputs, training.frame, Design.of(training.inputs)
        X = domain_inputs(design, frame)
        if auto is None or auto.held_out is None:
            domain = fit_domain(X, training.y, sigma=training.sigma, log=training.log)
        else:

            def probe(points: np.ndarray) -> np.ndarray:
                rows = pd.DataFrame(points, columns=list(inputs.numeric))
                if inputs.temperature:
                    rows[inputs.temperature] = rows[inputs.temperature].clip(lower=1e-3)
                return auto.predict_distribution(rows).scale / auto.calibration.factor(0.9)

            domain = domain_from_errors(X, auto.held_out.scale, probe=probe if X.shape[1] <= FEW_INPUTS else None)
        known = {symbol for name in inputs.components for found in _elements(frame[name]).values() for symbol in found}
        ranges = {
            name: (float(frame[name].min()), float(frame[name].max())) for name in inputs.numeric if inputs.components
        }
        return cls(design, domain, tuple(sorted(known)), ranges)

    def objections(self, frame: pd.DataFrame) -> dict[int, list[str]]:
        """Why rows lie outside the domain, by position."""
        found: dict[Any, list[str]] = defaultdict(list)
        for name in self.design.inputs.components:
            new = {text: sorted(own.difference(self.elements)) for text, own in _elements(frame[name]).items()}
            for row in np.flatnonzero(frame[name].isin([text for text, symbols in new.items() if symbols])):
                found[row].append(f"no training molecule contains {listing(new[frame[name].iloc[row]])}")
        for name, (low, high) in self.ranges.items():
            margin = max(_MARGIN * (high - low), 0.01 * abs(high))
            for row in np.flatnonzero(~frame[name].between(low - margin, high + margin)):
                found[row].append(f"'{name}' is outside the training range, {low:.4g} to {high:.4g}")
        for row in np.flatnonzero(~self.domain.contains(domain_inputs(self.design, frame))):
            found[row].append("far from the training rows")
        return found


def _elements(smiles: pd.Series) -> dict[str, frozenset[str]]:
    from jaxprop.chem.molecules import elements

    return {text: elements(text) for text in smiles.unique()}
