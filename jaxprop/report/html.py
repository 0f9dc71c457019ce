"""A comparison as one HTML page that needs no other file."""

import base64
import hashlib
import io
import platform
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from jaxprop import __version__
from jaxprop.files import PathLike, atomic
from jaxprop.recipes.comparison import BASELINE, Comparison
from jaxprop.recipes.fitting import describe_setting
from jaxprop.recipes.training import describe_skipped
from jaxprop.report import plots

_WORST_ROWS = 10


def _picture(draw: Callable[..., Any], caption: str, size: tuple[float, float] = (4.2, 3.3)) -> dict[str, str]:
    from matplotlib.figure import Figure

    figure, buffer = Figure(size, dpi=110, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(buffer, format="png")
    return {"source": "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode(), "caption": caption}


def _structure(smiles: str) -> str:
    from rdkit.Chem.Draw import rdMolDraw2D

    from jaxprop.chem.molecules import molecule

    canvas = rdMolDraw2D.MolDraw2DSVG(240, 130)
    rdMolDraw2D.PrepareAndDrawMolecule(canvas, molecule(smiles))
    canvas.FinishDrawing()
    return "data:image/svg+xml;base64," + base64.b64encode(canvas.GetDrawingText().encode()).decode()


def _worst_rows(result: Comparison) -> list[dict[str, Any]]:
    training = result.training
    rows = result.evaluations[result.best].predictions.groupby("row")[["true", "prediction"]].mean()
    found = []
    for row in (rows["prediction"] - rows["true"]).abs().nlargest(_WORST_ROWS).index:
        frame = training.frame.iloc[[row]]
        cells = training.table.iloc[training.positions[row]].iloc[:8]
        structure = _structure(training.inputs.joined(frame)[0]) if training.inputs.components else None
        found.append(
            {
                "label": training.labels[row],
                "cells": list(cells.items()),
                "structure": structure,
                **rows.loc[row].to_dict(),
            }
        )
    return found


def _settings(result: Comparison, source: PathLike | None) -> dict[str, Any]:
    training, protocol, inputs = result.training, result.protocol, result.training.inputs
    libraries = ["jax", "numpy", "scipy", "scikit-learn", "pandas", *["rdkit"] * bool(inputs.components)]
    settings = (
        {"Table": f"{Path(source).name}, SHA-256 {hashlib.sha256(Path(source).read_bytes()).hexdigest()}"}
        if source
        else {}
    )
    settings |= {
        "Target": training.target + (", modelled as its logarithm" if training.log else ""),
        "Inputs": ", ".join(inputs.columns),
        "Arguments": describe_setting(training.arguments),
        "Protocol": (
            f"{protocol.name}, {len(result.evaluations[BASELINE].outer)} outer splits by {training.unit}, "
            f"{protocol.selection} selection on {protocol.metric.upper()}, seed {protocol.seed}"
        ),
        "Versions": ", ".join(
            [
                f"jaxprop {__version__}",
                f"Python {platform.python_version()}",
                *(f"{name} {version(name)}" for name in libraries),
            ]
        ),
    }
    best = {
        name: found.landscape.best(protocol.metric) for name, found in result.evaluations.items() if found.landscape
    }
    return settings | {f"Best setting of {name}": describe_setting(setting) for name, setting in best.items()}


def _figures(result: Comparison) -> dict[str, list[dict[str, str]]]:
    ordered = {name: result.evaluations[name] for name in result.ranking["model"]}
    wide, floor = (5.6, 1.6 + 0.3 * len(ordered)), result.noise_floor and result.noise_floor["mae"]
    with_intervals = {name: found for name, found in ordered.items() if "z" in found.predictions or name == result.best}
    figures = {
        "parity": [
            _picture(partial(plots.parity, found.predictions, log=result.training.log), name, (3.3, 3))
            for name, found in ordered.items()
            if name != BASELINE
        ],
        "ranks": [
            _picture(partial(plots.rank_grid, result.ranking), "Rank on each metric; 1 is best", wide),
            _picture(
                partial(plots.errors, ordered, floor=floor or None),
                "Each split's MAE, and the mean with its 95% interval",
                wide,
            ),
        ],
        "landscapes": [
            _picture(partial(plots.landscape, found.landscape, metric=result.protocol.metric), name)
            for name, found in ordered.items()
            if found.landscape
        ],
        "calibration": [
            _picture(partial(plots.calibration, with_intervals), "On the diagonal, intervals cover what they claim")
        ],
        "domain": [_picture(partial(plots.domain, result.domain, result.limit), result.best)],
        "closer": [
            _picture(partial(plots.interpolation, curves), name)
            for name, each in result.curves.items()
            for curves in each
        ],
    }
    if result.scrambling and result.learning is not None:
        name = result.learning["model"].iloc[0]
        figures["closer"][:0] = [
            _picture(partial(plots.scrambling, result.scrambling), f"{name}: MAE with shuffled targets"),
            _picture(partial(plots.learning_curve, result.learning), f"{name}: learning curve"),
        ]
    return figures


def _domain_table(result: Comparison) -> pd.DataFrame:
    error = (result.domain["prediction"] - result.domain["true"]).abs()
    sides = error.groupby(result.domain["in_domain"].map({True: "inside", False: "outside"}).rename("domain"))
    return sides.agg(predictions="size", mae="mean").reset_index()


def write_report(result: Comparison, path: PathLike, *, source: PathLike | None = None) -> None:
    """Write the report of a comparison. `source` is the table's file, whose checksum is then recorded."""
    import jinja2

    environment = jinja2.Environment(loader=jinja2.PackageLoader("jaxprop.report", ""), autoescape=True)
    environment.filters["cell"] = lambda value: (
        ("" if value != value else f"{value:.4g}") if isinstance(value, float) else value
    )
    pairs = result.differences
    page = environment.get_template("report.html").render(
        result=result,
        figures=_figures(result),
        differences=pairs[(pairs["first"] == result.best) | (pairs["second"] == result.best)],
        domain=_domain_table(result),
        worst=_worst_rows(result),
        skipped=describe_skipped(result.training.skipped, 50),
        settings=_settings(result, source),
    )
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
