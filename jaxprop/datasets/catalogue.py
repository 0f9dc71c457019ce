"""Each data set as a tidy table."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxprop.datasets.download import fetch
from jaxprop.errors import listing, require

#: The pure-component properties of the GP-WP paper that are public.
PURE = (
    "AiT",
    "BCF",
    "Gf",
    "Hf",
    "Hfus",
    "HSolP",
    "Hv",
    "LC50_FM",
    "Lmv",
    "LogWs",
    "OSHA_TWA",
    "Pc",
    "PCO",
    "pka",
    "Tc",
    "Vc",
)
_GAUCHE = "as distributed with GAUCHE (Griffiths et al., NeurIPS 2023; MIT)"
_MOLECULES = {
    "esol": ("ESOL", "smiles", "measured log solubility in mols per litre", f"Delaney (2004), {_GAUCHE}"),
    "freesolv": ("FreeSolv", "smiles", "expt", f"Mobley and Guthrie (2014), {_GAUCHE}"),
    "lipophilicity": ("Lipophilicity", "smiles", "exp", f"AstraZeneca, through ChEMBL, {_GAUCHE}"),
    "photoswitch": ("Photoswitch", "SMILES", "E isomer pi-pi* wavelength in nm", f"Griffiths et al. (2022), {_GAUCHE}"),
    "aqsoldb": ("data_curated", "SMILES", "Solubility", "Sorkun et al., doi 10.1038/s41597-019-0151-1; CC0"),
}


@dataclass(frozen=True)
class Dataset:
    """A table, and how to use it: `jaxprop.fit(data.table, data.target, **data.inputs)`.

    Attributes:
        counts: For a pure-component property, the published counts of the 424 groups.
    """

    table: pd.DataFrame = field(repr=False)
    target: str
    inputs: dict[str, Any]
    citation: str
    counts: pd.DataFrame | None = field(default=None, repr=False)

    @property
    def y(self) -> np.ndarray:
        return self.table[self.target].to_numpy(float)


def example_path() -> Path:
    """The example table: normal boiling points of organic compounds, with SMILES."""
    return Path(__file__).with_name("boiling_points.csv")


def _example() -> Dataset:
    citation = "CRC Handbook of Chemistry and Physics, through the chemicals package (Bell et al.; MIT)"
    return Dataset(pd.read_csv(example_path()), "boiling_point_K", {"smiles": "smiles"}, citation)


def _readable(smiles: pd.Series) -> pd.Series:
    from jaxprop.chem.molecules import parse

    return smiles.map(lambda cell: parse(cell).smiles is not None).astype(bool)


def _pure(name: str) -> Dataset:
    raw = pd.read_csv(fetch(f"pure/{name}_results_GC.csv"))
    raw = raw[_readable(raw["SMILES"])].reset_index(drop=True)
    counts = raw.iloc[:, 5:].set_axis([f"group {number}" for number in range(1, 425)], axis=1)
    citation = "Alshehri, Tula, You and Gani, AIChE J. 68, e17469 (2022); MIT"
    if name == "Tc":
        # About half of this file's SMILES disagree with its counts, so they are withheld.
        return Dataset(
            pd.concat([raw["Experimental"].rename(name), counts], axis=1),
            name,
            {"features": list(counts)},
            citation,
            counts,
        )
    return Dataset(
        pd.DataFrame({"smiles": raw["SMILES"], name: raw["Experimental"]}), name, {"smiles": "smiles"}, citation, counts
    )


def _molecules(name: str) -> Dataset:
    file, smiles, target, citation = _MOLECULES[name]
    raw = pd.read_csv(fetch(f"molecules/{file}.csv")).dropna(subset=target)
    table = pd.DataFrame({"smiles": raw[smiles], target: raw[target]})
    return Dataset(table[_readable(table["smiles"])].reset_index(drop=True), target, {"smiles": "smiles"}, citation)


def _mie() -> Dataset:
    inputs = {"features": ["lr", "rho*", "T*"], "sigma": "shear_viscosity_std", "log": True}
    citation = "Chaparro and Müller, doi 10.1021/acs.jpcb.3c06813; MIT"
    return Dataset(pd.read_csv(fetch("transport/miefluid-visc.csv")), "shear_viscosity", inputs, citation)


def _lennard_jones() -> Dataset:
    mie = _mie()
    return replace(
        mie, table=mie.table.query("lr == 12").reset_index(drop=True), inputs=mie.inputs | {"features": ["rho*", "T*"]}
    )


def _ions(kind: str, wanted: int) -> dict[str, str]:
    from jaxprop.chem.molecules import charge, parse

    table = pd.read_csv(fetch(f"ionic/{kind}Info.csv"))
    parsed = {name: parse(text).smiles for name, text in zip(table["name"], table["smiles"], strict=True)}
    return {name: text for name, text in parsed.items() if text and "." not in text and charge(text) == wanted}


def _ionic() -> Dataset:
    raw, cations, anions = pd.read_csv(fetch("ionic/viscosity.csv")), _ions("cation", 1), _ions("anion", -1)

    def resolve(salt: str) -> tuple[str | None, ...]:
        cation, _, anion = salt.partition(" ")
        return (
            (cation, cations[cation], anions[anion])
            if " " not in anion and cation in cations and anion in anions
            else (None,) * 3
        )

    table = pd.DataFrame(raw["salt_name"].map(resolve).tolist(), columns=["cation_name", "cation", "anion"])
    table = table.assign(
        salt=raw["salt_name"], T=raw["Temperature, K"], P=raw["Pressure, kPa"], viscosity=raw["Viscosity, Pa&#8226;s"]
    )
    inputs = {"smiles": ["cation", "anion"], "temperature": "T", "pressure": "P", "log": True}
    return Dataset(
        table.dropna().reset_index(drop=True), "viscosity", inputs, "NIST ILThermo, collected in Beckner's salty; MIT"
    )


def _ionic_window() -> Dataset:
    data = _ionic()
    table = data.table.query("273.15 <= `T` <= 373.15 and 60 <= P <= 160 and 0.0035 <= viscosity <= 0.993")
    families = table["cation_name"].str.contains("imidazol|phosphonium|pyridinium|pyrrolidinium")
    return replace(data, table=table[families].reset_index(drop=True))


def _ionic_paper_sized() -> Dataset:
    data = _ionic_window()
    common = data.table["salt"].isin(data.table["salt"].value_counts().index[:33])
    return replace(data, table=data.table[common].sample(723, random_state=0).sort_index().reset_index(drop=True))


_LOADERS: dict[str, Any] = {
    "example": _example,
    **{name: partial(_molecules, name) for name in _MOLECULES},
    **{name: partial(_pure, name) for name in PURE},
    "mie": _mie,
    "lennard-jones": _lennard_jones,
    "ionic": _ionic,
    "ionic-window": _ionic_window,
    "ionic-paper-sized": _ionic_paper_sized,
}
NAMES = tuple(_LOADERS)


def load(name: str) -> Dataset:
    """A data set by one of `NAMES`, without the rows whose molecules can't be read."""
    loaders = {key.lower(): loader for key, loader in _LOADERS.items()}
    require(name.lower() in loaders, f"There is no data set '{name}'. There are: {listing(NAMES, 40)}.")
    return loaders[name.lower()]()
