"""The GP-WP paper's comparison on held-out rows. Name properties to run only those; finished ones are kept."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from accuracy import GP_WP
from common import RESULTS, resumed, show
from sklearn.model_selection import KFold

import jaxprop as jp

METRICS = ("rmse", "r2", "within_1", "within_5", "within_10")
WITH_NETWORKS = ("Hv", "Vc", "pka")
_svr_choices = {}


class SharedSVR(jp.GPWP):
    """The variants of one fold would all choose the same SVR, so they choose it once."""

    def choose_svr(self, data, splits):
        key = data.y.tobytes()
        if key not in _svr_choices:
            _svr_choices[key] = super().choose_svr(data, splits)
        return _svr_choices[key]


VARIANTS = {
    "GP": SharedSVR(warp=None, prior="zero"),
    "warp alone": SharedSVR(prior="zero"),
    "prior alone": SharedSVR(warp=None, prior="svr"),
    "GP-WP": SharedSVR(),
    "unit amplitudes": SharedSVR(amplitudes=False),
    "shifted warp": SharedSVR(warp="shifted"),
    "monotone warp": SharedSVR(warp="monotone"),
}


def folds(name):
    data = jp.datasets.load(name)
    return data.counts.to_numpy(float), data.y, list(KFold(5, shuffle=True, random_state=0).split(data.y))


def pooled(y, predicted, metrics=METRICS):
    return {metric: jp.metrics.score(metric, y, predicted) for metric in metrics}


def variant(name, label):
    X, y, splits = folds(name)
    loc, scale, linear, chosen = *np.zeros((3, len(y))), 0
    for train, test in splits:
        fitted = VARIANTS[label].fit(X[train], y[train])
        predicted = fitted.predict_distribution(X[test])
        loc[test], scale[test], chosen = predicted.loc, predicted.scale, chosen + (fitted.prior == "svr")
        if label == "GP-WP":
            linear[test] = fitted.linear.predict(X[test])
    found = {label: pooled(y, jp.Predictive(loc, scale), (*METRICS, "coverage")) | {"svr chosen": chosen}}
    return found | ({"SVR": pooled(y, linear)} if label == "GP-WP" else {})


@jax.jit
def convolutional(X, y, new):
    """Two strided convolutions along the groups and a dense layer, by full-batch Adam."""
    import optax

    def forward(weights, X):
        hidden = X[..., None]
        for filters in weights[:2]:
            # Windows of four at a stride of two, as a matrix product: XLA's convolution is slow in a loop.
            pairs = hidden.reshape(len(X), hidden.shape[1] // 2, -1)
            hidden = jax.nn.relu(jnp.concatenate([pairs, jnp.roll(pairs, -1, axis=1)], axis=2) @ filters)
        return jax.nn.relu(hidden.reshape(len(X), -1) @ weights[2] + weights[3]) @ weights[4] + weights[5]

    shapes = {(4, 8): 0.5, (32, 8): 0.2, (8 * 106, 32): 0.05, (32,): 0.0, (32, 1): 0.2, (): 0.0}
    weights = [size * jax.random.normal(jax.random.key(i), shape) for i, (shape, size) in enumerate(shapes.items())]
    optimiser, target = optax.adamw(3e-3, weight_decay=0.1), (y - y.mean()) / y.std()

    def step(state, _):
        gradient = jax.grad(lambda w: jnp.mean((forward(w, X)[:, 0] - target) ** 2))(state[0])
        change, memory = optimiser.update(gradient, state[1], state[0])
        return (optax.apply_updates(state[0], change), memory), None

    weights = jax.lax.scan(step, (weights, optimiser.init(weights)), length=300)[0][0]
    return y.mean() + y.std() * forward(weights, new)[:, 0]


def other_models(name):
    from lightgbm import LGBMRegressor

    X, y, splits = folds(name)
    boosted = LGBMRegressor(n_estimators=400, learning_rate=0.05, min_child_samples=3, n_jobs=2, verbose=-1)
    models = {
        "1-D CNN": lambda X, y, new: convolutional(X, y, new),
        "LightGBM": lambda X, y, new: boosted.fit(X, y).booster_.predict(new),
    }
    for depth in (1, 2, 4):
        network = jp.Tuned(
            jp.Pipeline(jp.MLP((64,) * depth, "relu"), scale_target=True), {"alpha": [0.1, 1.0, 10.0]}, folds=3
        )
        models[f"dense, {depth} deep"] = lambda X, y, new, network=network: network.fit(X, y).predict(new)
    order = np.concatenate([test for _, test in splits])
    return {
        label: pooled(y[order], np.concatenate([model(X[a], y[a], X[b]) for a, b in splits]))
        for label, model in models.items()
    }


def report(found):
    from matplotlib.figure import Figure

    table = pd.DataFrame({(name, label): scores for name, each in found.items() for label, scores in each.items()}).T
    labels = ["SVR", *VARIANTS]
    rmse = table["rmse"].unstack()
    details = table.xs("GP-WP", level=1)[["r2", "coverage", "svr chosen"]]
    show("Held-out RMSE, then GP-WP's details", rmse[labels].join(details).reset_index(names="Property"))
    means = table.drop(columns=["rmse", "svr chosen"]).groupby(level=1).mean().loc[labels]
    means.insert(0, "RMSE against the yardstick", np.exp(np.log(rmse.div(pd.Series(GP_WP), axis=0)).mean()))
    show("Means over the properties", means.reset_index(names="Model"))
    show(
        "Other models, RMSE",
        rmse.drop(columns=[label for label in labels if label != "GP-WP"]).dropna().reset_index(names="Property"),
    )
    shares = {
        f"{label}, {percent}%": 100 * table[f"within_{percent}"].unstack()[label]
        for label in ("SVR", "GP", "GP-WP")
        for percent in (1, 5, 10)
    }
    figure = Figure((6.5, 6), dpi=90, layout="constrained")
    jp.plots.heat_map(pd.DataFrame(shares), figure.subplots(), form="{:.0f}").set_title(
        "Held-out rows within each threshold, %"
    )
    figure.savefig(RESULTS / "gp-wp-heat-map.png")


if __name__ == "__main__":
    found = {}
    for name in sys.argv[1:] or jp.datasets.PURE:
        found[name] = {}
        for label in VARIANTS:
            found[name] |= resumed(f"gp-wp/{name} {label}", lambda name=name, label=label: variant(name, label))
        if name in WITH_NETWORKS:
            found[name] |= resumed(f"gp-wp/{name} others", lambda name=name: other_models(name))
    report(found)
