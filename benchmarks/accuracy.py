"""`auto` beside LightGBM and a Tanimoto GP. Name data sets to run only those; finished ones are kept."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import resumed, show
from scipy import optimize
from sklearn.model_selection import KFold, train_test_split

import jaxprop as jp
from jaxprop.validation.splits import as_splits

#: RMSE of a quick implementation of GP-WP on the same folds, which is the yardstick for these properties.
GP_WP = {
    "AiT": 97.72, "BCF": 0.8661, "Gf": 45.08, "Hf": 76.96, "Hfus": 6.907, "HSolP": 1.93, "Hv": 6.286, "LC50_FM": 0.9389,
    "Lmv": 0.01021, "LogWs": 0.861, "OSHA_TWA": 1.175, "Pc": 4.696, "PCO": 0.3339, "pka": 2.363, "Tc": 44.09,
    "Vc": 39.03,
}  # fmt: skip
PURE = [name for name in GP_WP if name != "Tc"]
SHUFFLES = {"esol": 20, "freesolv": 20, "photoswitch": 20, "lipophilicity": 5, "Tb": 1, "Tm": 1, "aqsoldb": 1}
#: No choice in the design of `auto` looked at these.
KEPT_ASIDE = ("BCF", "Gf", "HSolP", "Pc", "Tb", "Tm", "aqsoldb")
SHIFTED = [f"{name} by {kind}" for name in ("esol", "freesolv") for kind in ("scaffold", "cluster")]


def load(name):
    """SMILES, targets, splits, and the groups that `fit` would use."""
    name, _, kind = name.partition(" by ")
    if name in ("Tb", "Tm"):
        sys.path.insert(0, str(Path(__file__).parent.parent / "scripts"))
        from make_example_table import crc_property

        table, target = crc_property(name), name
    else:
        data = jp.datasets.load(name)
        table, target = data.table, data.target
    smiles, y = table["smiles"], table[target].to_numpy()
    groups = jp.chem.group_by(smiles, kind or "molecule")
    if kind:
        cv = jp.splits.KFold(5).make(len(y), groups)
    elif name in SHUFFLES:
        cv = [train_test_split(np.arange(len(y)), test_size=0.2, random_state=seed) for seed in range(SHUFFLES[name])]
    else:
        cv = KFold(5, shuffle=True, random_state=0)
    return smiles, y, as_splits(cv, y), groups


def auto(smiles, y, splits, groups):
    return jp.sweep(jp.Auto("smiles"), smiles.to_frame(), y, cv=splits, groups=groups, progress=False).predictions()


def each_split(predict, y, splits):
    parts = [
        pd.DataFrame({"split": i, "true": y[test], **predict(train, test)}) for i, (train, test) in enumerate(splits)
    ]
    return pd.concat(parts)


def lightgbm(smiles, y, splits, groups):
    """Its standard deviation is its RMSE on a fifth of the training rows, from a fit to the rest."""
    from lightgbm import LGBMRegressor

    X = np.hstack([jp.chem.RDKitDescriptors()(smiles).clip(-1e30, 1e30), jp.chem.MorganCounts()(smiles)])
    model = LGBMRegressor(
        n_estimators=400, learning_rate=0.05, num_leaves=15, min_child_samples=5, colsample_bytree=0.3, verbose=-1
    )

    def predict(train, test):
        inner, aside = train_test_split(train, test_size=0.2, random_state=0)
        std = np.sqrt(np.mean((model.fit(X[inner], y[inner]).booster_.predict(X[aside]) - y[aside]) ** 2))
        return {"prediction": model.fit(X[train], y[train]).booster_.predict(X[test]), "std": std}

    return each_split(predict, y, splits)


def tanimoto(smiles, y, splits, groups):
    """Morgan bits of radius 3 with RDKit's fragment counts; amplitude and noise by marginal likelihood."""
    X = np.hstack([jp.chem.MorganCounts(3)(smiles) > 0, jp.chem.RDKitDescriptors()(smiles).filter(like=".fr_")]).astype(
        float
    )
    K = jp.kernels.Tanimoto()(X)

    def predict(train, test):
        from scipy import linalg

        some, centred = np.random.default_rng(0).permutation(train)[:2000], y - y[train].mean()
        values, vectors = np.linalg.eigh(K[np.ix_(some, some)])
        energy = (centred[some] @ vectors) ** 2

        def profile(log_ratio):
            shifted = values + np.exp(log_ratio)
            return np.log(np.mean(energy / shifted)) + np.mean(np.log(shifted))

        ratio = np.exp(optimize.minimize_scalar(profile, bounds=(-12, 3)).x)
        L = linalg.cholesky(K[np.ix_(train, train)] + ratio * np.eye(len(train)), lower=True)
        white, target = (linalg.solve_triangular(L, B, lower=True) for B in (K[np.ix_(train, test)], centred[train]))
        variance = np.mean(target**2) * (1 + ratio - np.sum(white**2, axis=0))
        return {"prediction": y[train].mean() + target @ white, "std": np.sqrt(variance)}

    return each_split(predict, y, splits)


def scores(name, method):
    found = method(*load(name))
    predicted, squared = (
        jp.Predictive(found["prediction"].to_numpy(), found["std"].to_numpy()),
        (found["prediction"] - found["true"]) ** 2,
    )
    rmse = np.sqrt(squared.groupby(found["split"]).mean()).mean() if name in SHUFFLES else np.sqrt(squared.mean())
    return {
        "rmse": rmse,
        **{metric: jp.metrics.score(metric, found["true"], predicted) for metric in ("crps", "coverage")},
    }


if __name__ == "__main__":
    rows = []
    for name in sys.argv[1:] or [*PURE, *SHUFFLES, *SHIFTED]:
        found = {
            m.__name__: resumed(f"accuracy/{name} {m.__name__}", lambda m=m, name=name: scores(name, m))
            for m in (auto, lightgbm, tanimoto)
        }
        row = {
            "Set": name + "*" * (name in KEPT_ASIDE),
            "Against GP-WP": found["auto"]["rmse"] / GP_WP.get(name, np.nan),
        }
        rows.append(
            row
            | {f"{metric} {m}": found[m][metric] for metric in ("rmse", "crps") for m in found}
            | {"Coverage": found["auto"]["coverage"]}
        )
        print(rows[-1], file=sys.stderr, flush=True)
    show("Held-out error. Sets with * were kept aside during design.", rows)
    ratios = pd.DataFrame(rows).dropna().set_index("Set")["Against GP-WP"]
    for label, part in (("all", ratios), ("kept aside", ratios.filter(like="*"))):
        print(f"Geometric mean against GP-WP, {label}: {np.exp(np.log(part).mean()):.3f}")
