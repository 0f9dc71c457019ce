"""Held-out errors on the Lennard-Jones set and on ionic liquids, in five folds."""

import numpy as np
from common import resumed, run_parts, show
from sklearn.model_selection import KFold

import jaxprop as jp


def cross_validate(name, model, by):
    data = jp.datasets.load(name)
    if by == "row":
        cv = list(KFold(5, shuffle=True, random_state=0).split(data.y))
    else:
        cv = jp.splits.KFold(5).make(
            len(data.y), jp.chem.group_by(data.table["cation"] + "." + data.table["anion"], by)
        )
    found = jp.sweep_table(
        data.table, data.target, model=model, cv=cv, split=by, options={"progress": False}, **data.inputs
    ).predictions()
    scores = {metric: jp.metrics.score(metric, found["true"], found["prediction"]) for metric in ("mape", "medape")}
    return scores | {
        "coverage": found["true"].between(found["lower"], found["upper"]).mean() if "lower" in found else np.nan
    }


def table(*cases):
    rows = [
        dict(zip(("Set", "Model", "Folds by"), case, strict=True))
        | resumed("transport/" + " ".join(case), lambda c=case: cross_validate(*c))
        for case in cases
    ]
    show("Mean and median relative error in percent, and coverage of 90% intervals", rows)


def other_folds(name, seeds):
    """The error for unseen salts depends much on which salts share a fold. Calibration does not change it."""
    data, model = jp.datasets.load(name), jp.Auto(("cation", "anion"), "T", "P", log=True, calibrate=False)
    X = data.table[["cation", "anion", "T", "P"]]
    salts = jp.chem.group_by(X["cation"] + "." + X["anion"])

    def scores(seed):
        found = jp.sweep(model, X, data.y, cv=jp.splits.KFold(5, seed=seed), groups=salts, progress=False).predictions()
        error = 100 * (found["prediction"] / found["true"] - 1).abs()
        worst = salts[found["row"]] == error.groupby(salts[found["row"]]).sum().idxmax()
        return {"Mean": error.mean(), "Median": error.median(), "Without the worst salt": error[~worst].mean()}

    rows = [{"Seed": seed} | resumed(f"transport/{name} {seed}", lambda s=seed: scores(s)) for seed in range(seeds)]
    show(f"Relative error in percent for unseen salts of {name}", rows)


if __name__ == "__main__":
    run_parts(
        lennard_jones=lambda: table(("lennard-jones", "gp", "row"), ("lennard-jones", "auto", "row")),
        window=lambda: table(("ionic-window", "auto", "row"), ("ionic-window", "auto", "salt")),
        other_folds=lambda: (other_folds("ionic-window", 10), other_folds("ionic", 3)),
        paper_sized=lambda: table(("ionic-paper-sized", "lasso-mlp", "row"), ("ionic-paper-sized", "auto", "row")),
    )
