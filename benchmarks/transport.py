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


if __name__ == "__main__":
    run_parts(
        lennard_jones=lambda: table(("lennard-jones", "gp", "row"), ("lennard-jones", "auto", "row")),
        window=lambda: table(("ionic-window", "auto", "row"), ("ionic-window", "auto", "salt")),
        paper_sized=lambda: table(("ionic-paper-sized", "lasso-mlp", "row"), ("ionic-paper-sized", "auto", "row")),
    )
