"""Save a small model of each kind, with its predictions, for later versions to open.

Run it once for each new model-file format. Never replace the archive of a released format.
"""

import itertools
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import jaxprop as jp
from jaxprop.io.model_file import FORMAT_VERSION


def cases():
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.random((16, 2)), columns=["a", "b"]).eval("y = 1 + a + b * b")
    molecules = pd.DataFrame({"smiles": ["C" * n + end for n in range(1, 6) for end in ("O", "C", "Cl")]})
    molecules["y"] = molecules["smiles"].str.len() + random.random(15)
    pairs = itertools.product(["C[NH3+]", "CC[NH3+]", "CCC[NH3+]"], ["[Cl-]", "CC(=O)[O-]"], [290, 320, 350])
    salts = pd.DataFrame(pairs, columns=["cation", "anion", "T"])
    salts["y"] = np.exp(900 / salts["T"] + 0.05 * random.random(18)) * salts["cation"].str.len()
    forms = itertools.product(
        ["CCn1cc[n+](C)c1", "CC[n+]1ccn(C)c1", "CCCCn1cc[n+](C)c1"], ["N#C[S-]", "[Cl-]"], [290, 320, 350]
    )
    resonant = pd.DataFrame(forms, columns=["cation", "anion", "T"]).assign(y=salts["y"], P=[100, 101.325, 5000] * 6)
    for name in ("auto", "krr"):
        yield (
            f"resonance-{name}",
            resonant,
            {"model": name, "smiles": ["cation", "anion"], "temperature": "T", "pressure": "P"},
        )
    for name in ("auto", "gp", "krr", "svr", "lasso", "mlp", "knn", "forest", "lasso-mlp"):
        yield f"numbers-{name}", numbers, {"model": name}
    yield "numbers-sparse", numbers, {"model": jp.SparseGaussianProcess(inducing=8)}
    yield "molecules-auto", molecules, {}
    yield "molecules-gp-wp", molecules, {"model": "gp-wp"}
    yield "salts-auto", salts, {"smiles": ["cation", "anion"], "temperature": "T", "log": True}


if __name__ == "__main__":
    out = Path(__file__).parent.parent / "tests" / "fixtures" / f"format-{FORMAT_VERSION}.zip"
    out.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(out, "x", zipfile.ZIP_LZMA) as archive:
        for name, table, options in cases():
            model = jp.fit(table[:-2], "y", **options)
            model.save(Path(folder) / name)
            archive.write(Path(folder) / name, f"{name}.jaxprop")
            archive.writestr(f"{name}.csv", model.predict(table[-4:].drop(columns="y")).to_csv(index=False))
