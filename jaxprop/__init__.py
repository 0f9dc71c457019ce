"""Chemical properties from small data sets, with error bars that hold."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command starts at once and the core imports without RDKit.
_MODULES = {
    "bayes": "uncertainty.bayes",
    "splits": "validation.splits",
    "plots": "report.plots",
    **{name: name for name in ("chem", "datasets", "estimators", "kernels", "metrics", "tfp", "transforms")},
}
_NAMES = {
    "errors": "FitError InputError JaxpropError ModelFileError",
    "numerics.parameters": "parameters with_parameters",
    "numerics.predictive": "Predictive",
    "numerics.status": "Status",
    "models.adapter": "Formula RandomForest Sklearn",
    "models.base": "Fitted Model",
    "models.gp": "GaussianProcess",
    "models.knn": "NearestNeighbours",
    "models.krr": "KernelRidge",
    "models.lasso": "Lasso",
    "models.linear": "MeanBaseline",
    "models.means": "ConstantMean LinearMean Mean",
    "models.mlp": "MLP",
    "models.pipeline": "Pipeline",
    "models.sparse_gp": "SparseGaussianProcess",
    "models.svr": "SVR LinearSVR",
    "validation.diagnostics": "interpolate learning_curve scramble",
    "validation.ensemble": "Ensemble",
    "validation.grid": "random_grid",
    "validation.protocols": "Protocol evaluate",
    "validation.ranking": "differences rank",
    "validation.spaces": "search_space",
    "validation.sweep": "sweep",
    "validation.tuning": "Tuned",
    "uncertainty.conformal": "Conformal",
    "uncertainty.domain": "fit_domain",
    "io.model_file": "load save",
    "io.tables": "read_table",
    "io.writing": "write_table",
    "recipes.auto.model": "Auto",
    "recipes.comparison": "compare",
    "recipes.fitting": "fit sweep_table",
    "recipes.gp_wp": "GPWP",
    "recipes.kernel_check": "check_kernel",
    "recipes.kernel_search": "compare_kernels search_kernels",
    "recipes.lasso_mlp": "LassoMLP",
    "recipes.screening": "screen",
    "recipes.selection": "bootstrap_lasso choose_penalty coefficient_paths feature_curve",
    "report.html": "write_report",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted({*_MODULES, *_HOMES} - {"tfp"})


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"jaxprop.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"jaxprop.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxprop' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
