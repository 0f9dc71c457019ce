"""Whole processes, with their peak memory. Each starts with an empty compilation cache."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import in_process, process, run_parts, show, timed

import jaxprop as jp

FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)


def run(label, *arguments):
    """A row of the table."""
    seconds, memory, printed = process("-m", "jaxprop", *arguments)
    if arguments[0] != "--help":
        print(printed)
    return {"Job": label, "Seconds": seconds, "Peak GB": memory}


def table_arguments(name):
    data = jp.datasets.load(name)
    data.table.to_csv(HERE / f"{name}.csv", index=False)
    arguments = [HERE / f"{name}.csv", "--target", data.target]
    for option, values in data.inputs.items():
        flag = "--feature" if option == "features" else f"--{option}"
        arguments += [flag] if values is True else [part for value in np.atleast_1d(values) for part in (flag, value)]
    return arguments


def fit(name):
    return run(f"fit, {name}", "fit", *table_arguments(name), "--out", HERE / name)


def predict(label, model, table):
    table.to_csv(HERE / "new.csv", index=False)
    return run(f"predict, {label}", "predict", HERE / model, HERE / "new.csv", "--out", HERE / "out.csv")


def everyday():
    rows = [run("--help", "--help"), fit("esol")]
    rows.append(predict("100 molecules", "esol", jp.datasets.load("example").table[:100]))
    rows.append(run("compare, lennard-jones", "compare", *table_arguments("lennard-jones"), "--out", HERE / "report"))
    paper_sized = (*table_arguments("ionic-paper-sized"), "--model", "lasso-mlp", "--out", HERE / "networks")
    rows += [run("fit, lasso-mlp on ionic-paper-sized", "fit", *paper_sized), fit("ionic-window")]
    cations = [
        f"{'C' * a}n1cc[n+]({'C' * b}{end})c1"
        for a in range(1, 6)
        for b in range(5, 15)
        for end in ("C", "O", "OC", "C#N", "F")
    ]
    anions = [
        f"{'C' * n}{head}"
        for n in range(1, 26)
        for head in ("C(=O)[O-]", "S(=O)(=O)[O-]", "OS(=O)(=O)[O-]", "P(=O)([O-])O")
    ]
    (HERE / "cations.txt").write_text("\n".join(cations))
    (HERE / "anions.txt").write_text("\n".join(anions))
    lists = [
        "--cations",
        HERE / "cations.txt",
        "--anions",
        HERE / "anions.txt",
        "--temperature",
        298.15,
        "--pressure",
        101,
    ]
    rows.append(run("screen, 25,000 pairs", "screen", HERE / "ionic-window", *lists, "--out", HERE / "out.csv"))
    show("Everyday commands", rows)


def generated(model, rows):
    random = np.random.default_rng(0)
    X = random.random((rows + 1000, 4))
    y = np.sin(4 * X).sum(axis=1) + 0.1 * random.normal(size=len(X))
    seconds, predicted = timed(lambda: getattr(jp, model)().fit(X[:rows], y[:rows]).predict(X[rows:]))
    return seconds, float(np.std(predicted - y[rows:]))


def large():
    rows = [fit("mie"), fit("aqsoldb"), fit("lennard-jones")]
    # Only the size matters here, so two properties share a column.
    both = [jp.datasets.load(name).table.set_axis(["smiles", "y"], axis=1) for name in ("aqsoldb", "lipophilicity")]
    pd.concat(both).to_csv(HERE / "both.csv", index=False)
    rows.append(
        run(
            f"fit, {sum(map(len, both)):,} molecules", "fit", HERE / "both.csv", "--target", "y", "--out", HERE / "both"
        )
    )
    states = pd.DataFrame(np.random.default_rng(0).uniform(0.5, 1, (200_000, 2)), columns=["rho*", "T*"])
    rows.append(predict("200,000 numeric rows", "lennard-jones", states))
    show("Large tables", rows)


def large_models():
    rows = []
    for model, count in (
        ("KernelRidge", 15_000),
        ("GaussianProcess", 15_000),
        ("SparseGaussianProcess", 50_000),
        ("SparseGaussianProcess", 200_000),
    ):
        (seconds, error), memory = in_process(__file__, "generated", model, count)
        rows.append(
            {"Model": model, "Rows": f"{count:,}", "Seconds": seconds, "Peak GB": memory, "RMSE (noise 0.1)": error}
        )
    show("Generated rows of four inputs", rows)


if __name__ == "__main__":
    run_parts(everyday=everyday, large=large, large_models=large_models)
