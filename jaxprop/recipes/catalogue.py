"""The models that can be asked for by name."""

from typing import Any, NamedTuple

import numpy as np

from jaxprop.errors import listing, require
from jaxprop.kernels import RBF, Matern52
from jaxprop.models.adapter import RandomForest
from jaxprop.models.base import Model
from jaxprop.models.gp import GaussianProcess
from jaxprop.models.knn import NearestNeighbours
from jaxprop.models.krr import KernelRidge
from jaxprop.models.lasso import Lasso
from jaxprop.models.mlp import MLP
from jaxprop.models.pipeline import Pipeline
from jaxprop.models.sparse_gp import SparseGaussianProcess
from jaxprop.models.svr import SVR
from jaxprop.recipes.auto.model import Auto
from jaxprop.recipes.design import Design
from jaxprop.recipes.gp_wp import GPWP
from jaxprop.recipes.lasso_mlp import LassoMLP
from jaxprop.recipes.training import Training
from jaxprop.transforms import Arcsinh, Impute, MinMaxScale, Standardise
from jaxprop.uncertainty.domain import FEW_INPUTS
from jaxprop.validation.sweep import as_model

#: The seven models of the small-data protocol.
SEVEN = ("gp", "krr", "svr", "mlp", "forest", "knn", "lasso")
NAMES = ("auto", *SEVEN, "gp-wp", "lasso-mlp")
EXACT_ROWS = 15_000
_FEATURES = {"gp-wp": "groups", "lasso-mlp": "mordred"}


class Candidate(NamedTuple):
    """A model with what it is fitted to. `auto` takes the inputs as they are, and has no design."""

    name: str
    model: Model
    design: Design | None
    X: Any


def check_name(name: str) -> str:
    require(name.strip().lower() in NAMES, f"There is no model '{name}'. There are: {listing(NAMES)}.")
    return name.strip().lower()


def covered(training: Training, names: Any) -> Training:
    """The rows that all of these models can use."""
    if "gp-wp" not in names or not training.inputs.components:
        return training
    uncovered = np.isnan(Design.of(training.inputs, "groups").molecules(training.frame)).any(axis=1)
    return training.without(uncovered, "the Marrero-Gani groups don't cover the molecule")


def _on_matrix(name: str, training: Training, width: int) -> Model:
    if name == "lasso-mlp":
        return LassoMLP(training.log)
    if name == "gp-wp":
        require(
            not training.inputs.temperature and not training.inputs.pressure,
            "gp-wp has no terms for a state. Use auto.",
        )
        return Pipeline(GPWP(), log=True) if training.log else GPWP()
    gp = GaussianProcess if len(training.y) <= EXACT_ROWS else SparseGaussianProcess
    model = {
        "gp": gp(Matern52(np.ones(width) if width <= FEW_INPUTS else 1.0), learn_rows=2000),
        "krr": KernelRidge(RBF()),
        "svr": SVR(RBF()),
        "mlp": MLP(),
        "forest": RandomForest(),
        "knn": NearestNeighbours(),
        "lasso": Lasso(),
    }[name]
    return Pipeline(*_steps(training, name), model, log=training.log, scale_target=True)


def _steps(training: Training, name: str) -> tuple[Any, ...]:
    if training.inputs.components:
        return Arcsinh(), Impute(), Standardise(clip=6)
    # Penalties on weights suit centred inputs; the paper scales the rest to their range.
    return (Standardise() if name in ("lasso", "mlp") else MinMaxScale(),)


def candidate(model: Any, training: Training) -> Candidate:
    """A model by name, or a jaxprop or scikit-learn model that is to see RDKit descriptors and numeric inputs."""
    inputs, name = training.inputs, check_name(model) if isinstance(model, str) else type(model).__name__
    if name == "auto":
        return Candidate(
            name,
            Auto(inputs.components, inputs.temperature, inputs.pressure, training.log or None),
            None,
            training.frame,
        )
    design = Design.of(inputs, _FEATURES.get(name, "rdkit"))
    X = design.matrix(training.frame)
    if isinstance(model, str):
        return Candidate(name, _on_matrix(name, training, X.shape[1]), design, X)
    model = as_model(model)
    steps = _steps(training, name) if inputs.components and not isinstance(model, Pipeline) else ()
    return Candidate(name, Pipeline(*steps, model, log=training.log and not model.log_target), design, X)
