import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jaxprop as jp

CATIONS = ["C" * n + "n1cc[n+](C)c1" for n in (2, 4, 6, 8)] + ["CCCC[n+]1ccccc1", "CCCC[N+]1(C)CCCC1"]
ANIONS = {"F[B-](F)(F)F": 0.0, "N#C[N-]C#N": -1.0, "[Cl-]": 1.5, "CC(=O)[O-]": 0.7}


@pytest.fixture(scope="session")
def boiling():
    return jp.datasets.load("example").table


@pytest.fixture(scope="session")
def boiling_model(boiling):
    return jp.fit(boiling[::7], "boiling_point_K")


@pytest.fixture(scope="session")
def salts():
    """Generated viscosities that follow a VFT curve, with 2% noise and a tenfold error in row 10."""
    rows = itertools.product(CATIONS, ANIONS, np.linspace(285, 365, 7))
    table = pd.DataFrame(rows, columns=["cation", "anion", "T"])
    level = 0.12 * table["cation"].str.count("[Cc]") + table["anion"].map(ANIONS)
    table["true"] = np.exp(-8 + (600 + 100 * level) / (table["T"] - 170))
    table["viscosity"] = table["true"] * np.exp(0.02 * np.random.default_rng(0).normal(size=len(table)))
    table.loc[10, "viscosity"] *= 10
    return table


@pytest.fixture(scope="session")
def salt_model(salts):
    return jp.fit(salts, "viscosity", smiles=["cation", "anion"], temperature="T")


@pytest.fixture(scope="session")
def numbers(problem):
    X, y, _ = problem
    return pd.DataFrame(X.round(4), columns=list("abc")).assign(y=y.round(4))


@pytest.fixture
def command(tmp_path):
    """Run `jaxprop` in a scratch folder, and return what it printed."""

    def run(*arguments, fails=False, **options):
        call = [sys.executable, "-m", "jaxprop", *map(str, arguments)]
        done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, timeout=250, **options)
        assert (done.returncode != 0) == fails and "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    return run
