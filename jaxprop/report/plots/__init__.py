"""Every plot is a function that draws on `ax`, or on a new figure, and returns the axes."""

from jaxprop.report.plots.kernels import gram, predictive_check, prior_draws, term_shares, warp
from jaxprop.report.plots.selection import coefficient_paths, coefficients, feature_curve, penalty
from jaxprop.report.plots.validation import (
    calibration,
    domain,
    errors,
    heat_map,
    interpolation,
    landscape,
    learning_curve,
    parity,
    rank_grid,
    scrambling,
)

__all__ = [
    "calibration", "coefficient_paths", "coefficients", "domain", "errors", "feature_curve", "gram", "heat_map",
    "interpolation", "landscape", "learning_curve", "parity", "penalty", "predictive_check", "prior_draws",
    "rank_grid", "scrambling", "term_shares", "warp",
]  # fmt: skip
