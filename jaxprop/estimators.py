"""scikit-learn estimators and transformers. Each hands its arguments to the jaxprop model of the same kind."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, column_or_1d, validate_data

import jaxprop as jp
from jaxprop.errors import require
from jaxprop.kernels.base import bind_columns


class _Estimator(RegressorMixin, BaseEstimator):
    """After `fit`, `fitted_` is the jaxprop fitted model."""

    _kind: ClassVar[str]
    _numeric = True
    # In scikit-learn's metadata routing, errors and groups follow their rows without being asked for.
    __metadata_request__fit = {"sigma": True, "groups": True}

    def _model(self) -> Any:
        options = {name: value for name, value in self.get_params(deep=False).items() if name != "random_state"}
        if "kernel" in options and options["kernel"] is None:
            del options["kernel"]
        return getattr(jp, self._kind)(**options)

    def set_params(self, **params: Any) -> Self:
        """Also takes the parameters of a kernel or model by path, as in `kernel__lengthscale`."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith(("kernel__", "model__"))}
        super().set_params(**params)
        for name, value in nested.items():
            owner, *path = name.split("__")
            current = getattr(self, owner)
            current = getattr(self._model(), owner) if current is None else current
            setattr(self, owner, jp.with_parameters(current, {".".join(path): value}))
        return self

    def _check(self, X: Any, *y: Any, reset: bool) -> Any:
        if not self._numeric:
            return (X, column_or_1d(*y)) if y else X
        missing = "allow-nan" if self._model().allows_missing else True
        options = {"y_numeric": True, "ensure_min_samples": 2} if y else {}
        return validate_data(self, X, *y, reset=reset, dtype=np.float64, ensure_all_finite=missing, **options)

    def fit(self, X: Any, y: Any, sigma: Any = None, groups: Any = None) -> Self:
        """Fit, given each row's standard error and its group for any validation inside the fit."""
        return self._fit(X, y, sigma=sigma, groups=groups)

    def _fit(self, X: Any, y: Any, **rows: Any) -> Self:
        X, y = self._check(X, y, reset=True)
        model = bind_columns(self._model(), getattr(self, "feature_names_in_", None))
        rows["seed"] = getattr(self, "random_state", None) or 0
        self.fitted_ = model.fit(X, y, **rows)
        self._uncertain = [self.fitted_] if model.probabilistic else []
        self._training = None if model.probabilistic else (model, X.copy(), y.copy(), rows)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions, and if asked the standard deviation of a new measurement.

        A model with no error bars of its own is calibrated by cross-validation the first time they are asked for.
        """
        check_is_fitted(self)
        X = self._check(X, reset=False)
        if not return_std:
            return self.fitted_.predict(X)
        if self._training and not self._uncertain:
            model, inputs, y, rows = self._training
            self._uncertain.append(jp.Conformal(model).fit(inputs, y, **rows))
        predicted = self._uncertain[0].predict_distribution(X)
        return predicted.median, predicted.std


class _Weighted(_Estimator):
    """For models to which a weight of two is the same as a repeated row."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X)
        return self._fit(X, y, weights=weights, sigma=sigma, groups=groups)


class Regressor(_Estimator):
    """Any jaxprop model, such as a `Pipeline`; by default a GP."""

    def __init__(self, model: Any = None, random_state: int | None = None):
        self.model, self.random_state = model, random_state

    def _model(self) -> Any:
        return jp.GaussianProcess() if self.model is None else self.model


class GaussianProcessRegressor(_Estimator):
    _kind = "GaussianProcess"

    def __init__(
        self,
        kernel: Any = None,
        *,
        mean: Any = None,
        noise: Any = 0.1,
        objective: str = "marginal",
        frozen: Any = (),
        restarts: int = 0,
        random_state: int | None = None,
    ):
        self.kernel, self.mean, self.noise, self.objective = kernel, mean, noise, objective
        self.frozen, self.restarts, self.random_state = frozen, restarts, random_state


class SparseGaussianProcessRegressor(_Estimator):
    _kind = "SparseGaussianProcess"

    def __init__(self, kernel: Any = None, *, inducing: int = 1000, noise: Any = 0.1, random_state: int | None = None):
        self.kernel, self.inducing, self.noise, self.random_state = kernel, inducing, noise, random_state


class KernelRidgeRegressor(_Weighted):
    _kind = "KernelRidge"

    def __init__(self, kernel: Any = None, *, alpha: float = 1.0):
        self.kernel, self.alpha = kernel, alpha


class SVRRegressor(_Estimator):
    _kind = "SVR"

    def __init__(self, kernel: Any = None, *, C: float = 1.0, epsilon: float = 0.1):
        self.kernel, self.C, self.epsilon = kernel, C, epsilon


class LinearSVRRegressor(_Estimator):
    _kind = "LinearSVR"

    def __init__(self, *, C: float = 1.0, epsilon: float = 0.1, orders: Any = None):
        self.C, self.epsilon, self.orders = C, epsilon, orders


class LassoRegressor(_Weighted):
    _kind = "Lasso"

    def __init__(self, alpha: float = 1.0, *, l1_ratio: float = 1.0):
        self.alpha, self.l1_ratio = alpha, l1_ratio


class NearestNeighboursRegressor(_Weighted):
    _kind = "NearestNeighbours"

    def __init__(self, k: int = 5, *, weighting: str = "uniform"):
        self.k, self.weighting = k, weighting


class MLPRegressor(_Estimator):
    _kind = "MLP"

    def __init__(
        self,
        hidden: Any = (100,),
        *,
        activation: str = "tanh",
        alpha: float = 1e-4,
        solver: str = "lbfgs",
        learning_rate: float = 1e-3,
        schedule: str = "constant",
        steps: int = 200,
        random_state: int | None = None,
    ):
        self.hidden, self.activation, self.alpha, self.solver = hidden, activation, alpha, solver
        self.learning_rate, self.schedule, self.steps, self.random_state = (
            learning_rate,
            schedule,
            steps,
            random_state,
        )


class RandomForestRegressor(_Estimator):
    _kind = "RandomForest"

    def __init__(
        self, trees: int = 100, *, max_features: float = 1.0, min_samples_leaf: int = 1, random_state: int | None = None
    ):
        self.trees, self.max_features = trees, max_features
        self.min_samples_leaf, self.random_state = min_samples_leaf, random_state


class AutoRegressor(_Estimator):
    """The default model. With `smiles` or a state, `X` is a DataFrame."""

    _kind = "Auto"

    def __init__(
        self,
        smiles: Any = (),
        *,
        temperature: str | None = None,
        pressure: str | None = None,
        log: bool | None = None,
        random_state: int | None = None,
    ):
        self.smiles, self.temperature, self.pressure = smiles, temperature, pressure
        self.log, self.random_state = log, random_state

    @property
    def _numeric(self) -> bool:  # type: ignore[override]
        return not (self.smiles or self.temperature or self.pressure)


class GPWPRegressor(_Estimator):
    _kind = "GPWP"

    def __init__(
        self,
        *,
        warp: str | None = "log",
        prior: str = "select",
        penalty: float = 0.05,
        objective: str = "marginal",
        isomers: bool = False,
        random_state: int | None = None,
    ):
        self.warp, self.prior, self.penalty = warp, prior, penalty
        self.objective, self.isomers, self.random_state = objective, isomers, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class LassoMLPRegressor(_Estimator):
    _kind = "LassoMLP"

    def __init__(
        self,
        *,
        log: bool = False,
        alpha: float | None = None,
        bootstraps: int = 100,
        draws: int = 2,
        members: int = 30,
        steps: int = 300,
        random_state: int | None = None,
    ):
        self.log, self.alpha, self.bootstraps, self.draws = log, alpha, bootstraps, draws
        self.members, self.steps, self.random_state = members, steps, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class MoleculeTransformer(TransformerMixin, BaseEstimator):
    """One column of SMILES to the features of any `jaxprop.chem` featuriser; by default RDKit's descriptors."""

    def __init__(self, featuriser: Any = None):
        self.featuriser = featuriser

    def _source(self) -> Any:
        return self.featuriser or jp.chem.RDKitDescriptors()

    def fit(self, X: Any, y: Any = None) -> Self:
        self.names_ = self._source()([]).columns.to_numpy(object)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        cells = np.asarray(X, object)
        require(cells.size == len(cells), "A MoleculeTransformer takes one column of SMILES.")
        return self._source()(cells.ravel())[self.names_].to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return self.names_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags
