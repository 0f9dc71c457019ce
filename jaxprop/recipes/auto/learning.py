"""Learning the default model's hyperparameters: the mode of their posterior, over blocks of systems."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.numerics.batching import pad_rows
from jaxprop.numerics.gaussian import marginal_loss, mask
from jaxprop.numerics.precision import eager, to_device
from jaxprop.recipes.auto import bend, covariance
from jaxprop.recipes.auto.covariance import Prior, Theta
from jaxprop.recipes.auto.states import Rows, Summary, project
from jaxprop.recipes.auto.systems import Systems, coarse
from jaxprop.recipes.auto.terms import prepare
from jaxprop.workers import thread_map

#: The likelihood treats blocks of at most this many observations as independent, so its cost is linear.
BLOCK = 1280
_EVALUATIONS, _TRIAL_EVALUATIONS = 40, 8
_STEEPEST = 4.0
# The search runs in units that even out the curvature: noise and slopes are pinned down by every row.
_UNITS = {
    "noise": 0.3, "coupling": 0.03, "slopes": 0.5, "own slopes": 0.5, "length": 0.4, "relevance": 0.5, "numeric": 0.3,
    "magnitude": 0.15, "bend": 0.15,
}  # fmt: skip


@eager
@jax.value_and_grad
def _loss(theta: Theta, block: dict[str, Any]) -> Any:
    observed, noise = (block["system"], block["basis"]), covariance.noise_variance(theta)
    K = covariance.expand(theta, covariance.between_systems(theta, block["pairs"]), observed, observed)
    strength = bend.strength(theta)
    mix = jnp.append(1, -strength)
    scatter = (block["repeats"] * jnp.log(noise) + mix @ block["scatter"] @ mix / noise) / 2
    stretch = jnp.log1p(-block["curve slopes"] @ strength).sum()
    return marginal_loss(mask(K, noise, block["present"]), block["y"] @ mix) + scatter - stretch


def _blocks(systems: Systems, rows: Rows, summary: Summary, chosen: np.ndarray, bends: bool) -> list[dict[str, Any]]:
    # The bent target is linear in the bend's strength, so its two parts are summarised once.
    targets = np.column_stack([rows.y, bend.curve(rows.y)] if bends else [rows.y])
    y, scatter = project(summary.projection, np.sqrt(rows.weight)[:, None] * targets)
    sizes = np.bincount(summary.system)
    count = -(-sizes[chosen].sum() // BLOCK)
    if count > 1 and systems.molecules:
        # Neighbours say most about short length scales, so similar molecules share a block.
        features = systems.take(chosen).descriptors()
        features -= features.mean(axis=0)
        chosen = chosen[np.argsort(features @ np.linalg.eigh(features.T @ features)[1][:, -1])]
    block_of = (np.cumsum(sizes[chosen]) - 1) * count // sizes[chosen].sum()
    parts = [np.sort(chosen[block_of == index]) for index in range(count)]
    width, height = coarse(max(map(len, parts))), coarse(max(sizes[part].sum() for part in parts))
    most_rows = 1 << len(rows.y).bit_length()

    def block(part: np.ndarray) -> dict[str, Any]:
        own, own_rows = np.isin(summary.system, part), np.isin(rows.system, part)
        slopes = pad_rows(bend.curve_slope(rows.y[own_rows, None]), most_rows, 0) if bends else np.zeros((0, 0))
        padded = systems.take(part).padded(width)
        return to_device({
            "pairs": prepare(padded.against(padded, training=True)),
            "system": pad_rows(np.searchsorted(part, summary.system[own]), height) if rows.basis.shape[1] > 1 else None,
            "basis": pad_rows(summary.basis[own], height),
            "y": pad_rows(y[own], height, 0),
            "present": np.arange(height) < own.sum(),
            "repeats": np.float64(own_rows.sum() - own.sum()),
            "scatter": scatter[own_rows].T @ scatter[own_rows],
            "curve slopes": slopes,
        })  # fmt: skip

    return thread_map(block, parts)


def priors(systems: Systems, rows: Rows, bends: bool = False) -> list[Prior]:
    return covariance.priors(systems.take(slice(1)).with_themselves(), rows.basis.shape[1], bends)


def learn(systems: Systems, rows: Rows, summary: Summary, chosen: np.ndarray, bends: bool) -> Theta:
    """The most probable hyperparameters, given the chosen systems alone."""
    blocks, rivals = _blocks(systems, rows, summary, chosen, bends), priors(systems, rows, bends)
    if len(rivals) == 1:
        return _search(blocks, rivals[0], _EVALUATIONS)[1]
    # A prior's centre has the wrong scale and noise, so the rivals are judged after a few steps.
    best = min(rivals, key=lambda prior: _search(blocks, prior, _TRIAL_EVALUATIONS)[0])
    return _search(blocks, best, _EVALUATIONS)[1]


def _search(blocks: list[dict[str, Any]], prior: Prior, evaluations: int) -> tuple[float, Theta]:
    """The least loss that so many evaluations find, and where."""
    from scipy.optimize import minimize

    template, spread = prior
    names = list(template)
    sizes = [template[name].size for name in names]
    ends, widths = np.cumsum(sizes), np.repeat([spread[name] for name in names], sizes)
    units = np.minimum(np.repeat([_UNITS.get(name, 1.0) for name in names], sizes), 1.5 * widths)

    def unpack(x: np.ndarray) -> Theta:
        return {
            name: template[name] + part.reshape(template[name].shape)
            for name, part in zip(names, np.split(x * units, ends[:-1]), strict=True)
        }

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        results = thread_map(lambda block: _loss(unpack(x), block), blocks)
        value = sum(loss for loss, _ in results) + np.sum((x * units / widths) ** 2) / 2
        gradient = sum(np.concatenate([part[name].ravel() for name in names]) for _, part in results)
        if not np.isfinite(value + np.sum(gradient)):
            return 1e12, np.zeros_like(x)
        return float(value), (gradient + x * units / widths**2) * units

    options = {"maxfun": evaluations, "maxcor": 30, "ftol": 1e-5}
    limits = np.column_stack([-5 * widths / units, 5 * widths / units])
    # Rows from one source share their error and their nominal pressure, which must not pass for a steep slope.
    limits[np.repeat(np.char.endswith(names, "slopes"), sizes), 1] = _STEEPEST / _UNITS["slopes"]
    limits[-1] = -np.inf, np.inf  # with every variable bounded, the first step would not be normalised
    found = minimize(objective, np.zeros(len(widths)), jac=True, method="L-BFGS-B", bounds=limits, options=options)
    return found.fun, unpack(found.x)
