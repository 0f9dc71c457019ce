"""Covariance functions, and what it takes to write one."""

from jaxprop.kernels.base import Columns, Constant, Kernel, Mapped, Product, Scaled, Sum, White, describe
from jaxprop.kernels.dot_product import Linear, Polynomial
from jaxprop.kernels.molecular import MinMax, Tanimoto
from jaxprop.kernels.stationary import (
    RBF,
    Matern12,
    Matern32,
    Matern52,
    Periodic,
    RationalQuadratic,
    Stationary,
    safe_sqrt,
)
from jaxprop.kernels.warps import LogWarp, MonotoneWarp, ShiftedLogWarp
from jaxprop.numerics.parameters import greater_than, nonnegative, parameter, positive, real, setting

__all__ = [
    "RBF", "Columns", "Constant", "Kernel", "Linear", "LogWarp", "Mapped", "Matern12", "Matern32", "Matern52",
    "MinMax", "MonotoneWarp", "Periodic", "Polynomial", "Product", "RationalQuadratic", "Scaled",
    "ShiftedLogWarp", "Stationary", "Sum", "Tanimoto", "White", "describe", "greater_than", "nonnegative",
    "parameter", "positive", "real", "safe_sqrt", "setting",
]  # fmt: skip
