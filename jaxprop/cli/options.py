"""The options that several commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jaxprop.errors import require

Table = Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV, xlsx, Parquet, .smi or SDF; text may be gzipped.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `jaxprop fit` wrote.")]
Target = Annotated[str, Option(metavar="COL", help="The column to predict.")]
ModelName = Annotated[
    str, Option(metavar="NAME", help="auto, gp, krr, gp-wp, svr, lasso, mlp, lasso-mlp, knn or forest.")
]
Folder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
OutTable = Annotated[Path, Option(metavar="TABLE", help="The .csv, .tsv, .xlsx or .parquet file to write.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="The source of all randomness.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run the fits on.")]


def _inputs(
    smiles: Annotated[list[str] | None, Option(metavar="COL", help="Molecules; once for each component.")] = None,
    features: Annotated[
        list[str] | None, Option("--feature", metavar="COL", help="A numeric input; repeatable.")
    ] = None,
    temperature: Annotated[str | None, Option(metavar="COL", help="Temperatures, in kelvin.")] = None,
    pressure: Annotated[str | None, Option(metavar="COL", help="Pressures.")] = None,
    sigma: Annotated[str | None, Option(metavar="COL", help="Each row's standard error.")] = None,
    log: Annotated[bool, Option("--log", help="Model the logarithm of the target.")] = False,
    group: Annotated[str | None, Option(metavar="COL", help="Labels of rows to keep together in splits.")] = None,
    split: Annotated[
        str | None,
        Option(metavar="BY", help="molecule (default), scaffold, cluster, salt, cation, anion, family or row."),
    ] = None,
    sheet: Sheet = None,
) -> None:
    """Only its signature is used."""


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that describe a table's inputs, in place of its `**inputs`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    shared = list(inspect.signature(_inputs).parameters.values())

    @functools.wraps(command)
    def run(**options: Any) -> None:
        command(**options)

    run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return run


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()


def parse_assignments(texts: list[str] | None) -> dict[str, list[Any]]:
    """`NAME=1,2,3`, or `NAME=LOW:HIGH:COUNT` for values evenly spaced in their logarithm."""
    import numpy as np

    found = {}
    for text in texts or ():
        name, _, values = text.rpartition("=")
        require(name and values, f"Expected NAME=VALUES, not '{text}'.")
        if ":" in values:
            ends = [_value(part) for part in values.split(":")]
            sound = (
                len(ends) == 3 and all(isinstance(end, int | float) and end > 0 for end in ends) and ends[2] <= 10_000
            )
            require(sound, f"Expected LOW:HIGH:COUNT, all above zero and at most 10,000 values, not '{values}'.")
            found[name.strip()] = np.geomspace(ends[0], ends[1], int(ends[2])).tolist()
        else:
            found[name.strip()] = [_value(part) for part in values.split(",")]
    return found
