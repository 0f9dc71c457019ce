"""From a table to the rows that can be learned from, and an account of those that can't."""

import logging
import os
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxprop.errors import InputError, listing, require
from jaxprop.io.cells import BRACKETED, NumberReader, is_blank, looks_numeric
from jaxprop.io.tables import column, matching_columns, read_table
from jaxprop.models.data import group_codes, merge_groups
from jaxprop.numerics.parameters import as_names
from jaxprop.recipes.inputs import Inputs, Problems, require_distinct

#: A 90% interval needs nine held-out errors, and a model needs something to learn from.
MIN_ROWS = 10
_ROW_LABEL = re.compile(r"|unnamed: \d+|id|index|no\.?|#|row|record", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Training:
    """The usable rows of a table.

    Attributes:
        frame: Their inputs.
        positions: Where they are in `table`.
        groups: Codes of the rows that validation keeps together.
        unit: What a group is, in words.
        skipped: Why each other row was left out, by its label in `table`.
        arguments: How the columns were asked for.
    """

    table: pd.DataFrame
    target: str
    inputs: Inputs
    log: bool
    frame: pd.DataFrame
    y: np.ndarray
    sigma: np.ndarray | None
    groups: np.ndarray
    positions: np.ndarray
    unit: str
    skipped: dict[str, str]
    arguments: dict[str, Any]

    def __post_init__(self) -> None:
        why = "".join(f"\n  row {row}, {reason}" for row, reason in list(self.skipped.items())[:8])
        require(
            len(self.y) >= MIN_ROWS, f"Only {len(self.y)} rows can be used, and honest error bars need {MIN_ROWS}.{why}"
        )
        require(
            np.ptp(self.y) > 0, f"Column '{self.target}' has the same value in every row: there is nothing to learn."
        )
        require(np.ptp(self.groups), f"All the rows have the same inputs or group, so no {self.unit} can be held out.")

    @property
    def labels(self) -> pd.Index:
        return self.table.index[self.positions]

    def without(self, bad: np.ndarray, reason: str) -> "Training":
        if bad.any():
            logging.getLogger("jaxprop").warning(
                "\n".join(describe_skipped(dict.fromkeys(map(str, self.labels[bad]), reason)))
            )
        keep, skipped = (np.flatnonzero(~bad), self.skipped | {str(label): reason for label in self.labels[bad]})
        rows = {
            name: getattr(self, name)[keep]
            for name in ("y", "sigma", "groups", "positions")
            if getattr(self, name) is not None
        }
        return replace(self, frame=self.frame.iloc[keep].reset_index(drop=True), skipped=skipped, **rows)


def describe_skipped(skipped: dict[str, str], most: int = 10) -> list[str]:
    lines = [f"  row {row}, {reason}" for row, reason in list(skipped.items())[:most]]
    if len(skipped) > most:
        lines.append(f"  and rows {listing(list(skipped)[most:], 200)}")
    return [f"{len(skipped)} {'row was' if len(skipped) == 1 else 'rows were'} left out:", *lines] if skipped else []


def as_table(table: Any, expect: Any = (), sheet: str | None = None) -> pd.DataFrame:
    """A DataFrame, from one or from a file's path."""
    if isinstance(table, str | os.PathLike):
        return read_table(table, expect, sheet)
    require(isinstance(table, pd.DataFrame), f"Expected a DataFrame or a file's path, not a {type(table).__name__}.")
    return table


def _guess_inputs(table: pd.DataFrame, taken: list[str]) -> dict[str, Any]:
    """A column named SMILES, alone; or else every numeric column that has no other role."""
    if matching_columns(table, "smiles"):
        return {"smiles": [str(column(table, "smiles").name)]}
    others = [name for name in map(str, table.columns) if name not in taken and not _ROW_LABEL.fullmatch(name)]
    filled = {name: [cell for cell in column(table, name).iloc[:200] if not is_blank(cell)] for name in others}
    numeric = [name for name, cells in filled.items() if sum(map(looks_numeric, cells)) > len(cells) / 2]
    require(numeric, f"Name the inputs with --smiles or --feature. The columns are: {listing(table.columns, 40)}.")
    return {"features": numeric}


def _holds_salts(cells: pd.Series) -> bool:
    from jaxprop.chem.molecules import ions, parse

    found = [smiles for cell in cells.tolist() if (smiles := parse(cell).smiles)]
    return bool(found) and sum(ions(smiles) is not None for smiles in found) >= 0.95 * len(found)


def _refuse(table: pd.DataFrame, rows: np.ndarray, name: str, cause: str) -> None:
    """For faults where leaving the rows out would bias the model, or would hide a wrong unit."""
    if len(rows):
        raise InputError(f"Column '{name}', row {listing(table.index[rows])}: {cause}.")


def _check_numbers(table: pd.DataFrame, name: str, values: np.ndarray, problems: Problems) -> None:
    if not (values < 0).any():
        # If these are the column's negative numbers, leaving them out would bias the model.
        own = f"column '{name}'"
        rows = [row for row, why in problems.items() if any(r.startswith(own) and r.endswith(BRACKETED) for r in why)]
        _refuse(table, np.array(rows), name, f"a number {BRACKETED}. Write a minus sign, or remove the brackets")
    require(np.isfinite(values).any(), f"Column '{name}' has no numbers in it.")


def _groups(inputs: Inputs, frame: pd.DataFrame, split: str | None, labels: pd.Series | None) -> tuple[np.ndarray, str]:
    if split == "row":
        require(labels is None, "A split by row can't also keep groups together.")
        return np.arange(len(frame)), "rows"
    if inputs.components:
        from jaxprop.chem.grouping import group_by
        from jaxprop.chem.molecules import ions

        joined = inputs.joined(frame)
        codes = group_codes(group_by(joined, split or "molecule"), len(frame))
        whole = "molecules" if len(inputs.components) == 1 else "salts" if ions(joined[0]) else "mixtures"
        unit = whole if split in (None, "molecule", "salt") else "families" if split == "family" else f"{split}s"
        if split is None and labels is None and codes.max() < 4 and inputs.numeric:
            # A few substances at many states: the question is about states.
            codes, unit = np.arange(len(frame)), "rows"
    else:
        require(split is None, f"A split by {split} needs molecules.")
        # The splits follow these codes, and must not depend on the order of the file's columns.
        values = frame[sorted(frame, key=str.casefold)].to_numpy(float)
        codes, unit = np.unique(values, axis=0, return_inverse=True)[1].ravel(), "rows"
    if labels is None:
        return codes, unit
    own = group_codes([" ".join(str(label).casefold().split()) for label in labels], len(frame))
    merged = merge_groups(codes, own)
    require(
        merged.max(), f"The groups of column '{labels.name}' all share molecules or inputs, so none can be held out."
    )
    return merged, f"groups of '{labels.name}'"


def prepare(
    table: Any,
    target: str,
    *,
    smiles: Any = (),
    features: Any = (),
    temperature: str | None = None,
    pressure: str | None = None,
    sigma: str | None = None,
    group: str | None = None,
    log: bool = False,
    split: str | None = None,
    sheet: str | None = None,
) -> Training:
    """Read the columns that a fit needs.

    Args:
        table: A DataFrame, or the path of a file that `read_table` reads.
        target: The column to predict.
        smiles: A column of molecules for each component, or one column of `cation.anion`.
        features: Numeric input columns. With no inputs named, a column called SMILES is used alone, or else
            every other numeric column.
        temperature: A column of temperatures, in kelvin.
        pressure: A column of pressures.
        sigma: A column of each row's standard error.
        group: A column whose equal labels stay on one side of every split.
        log: Whether to model the logarithm of the target.
        split: What is held out together: `molecule` or `salt` by default; `scaffold`, `cluster`, `cation`,
            `anion`, `family`; or each `row` alone.
        sheet: A workbook's sheet.
    """
    asked = {
        "smiles": as_names(smiles),
        "features": as_names(features),
        "temperature": as_names(temperature),
        "pressure": as_names(pressure),
    }
    roles = [target, *as_names(sigma), *as_names(group)]
    table = as_table(table, [*roles, *(name for names in asked.values() for name in names)], sheet)
    require(len(table), "The table has a header, but no rows.")
    roles = [str(column(table, name).name) for name in roles]
    named: dict[str, Any] = {role: [str(column(table, name).name) for name in names] for role, names in asked.items()}
    if not named["smiles"] and not named["features"]:
        state = named["temperature"] + named["pressure"]
        if not state or matching_columns(table, "smiles"):
            named |= _guess_inputs(table, roles)
    salt = len(named["smiles"]) == 1 and _holds_salts(column(table, named["smiles"][0]))
    temperature, pressure = (next(iter(named[role]), None) for role in ("temperature", "pressure"))
    inputs = Inputs(named["smiles"], named["features"], temperature, pressure, salt)
    require_distinct([*roles[: 1 + bool(sigma)], *inputs.columns])

    (frame, problems), reader = inputs.read(table), NumberReader(table)
    y, reasons = reader.read(column(table, target))
    problems.add(roles[0], reasons)
    for name in (roles[0], *inputs.numeric):
        _check_numbers(table, name, np.asarray(frame.get(name, y)), problems)
    if inputs.temperature:
        _refuse(
            table,
            np.flatnonzero(frame[inputs.temperature] <= 0),
            inputs.temperature,
            "temperatures must be in kelvin, above zero",
        )
    labels = None if group is None else column(table, group)
    if labels is not None:
        problems.add(roles[-1], {row: "the group is missing" for row, label in enumerate(labels) if is_blank(label)})
    rows = problems.usable(len(table))
    if log:
        _refuse(table, rows[y[rows] <= 0], roles[0], "the logarithm needs values above zero")
    errors = None if sigma is None else reader.read(column(table, sigma)).values[rows]
    if errors is not None:
        _refuse(table, rows[~(errors > 0)], roles[1], "a standard error must be a number above zero")
    frame = frame.iloc[rows].reset_index(drop=True)
    groups, unit = (
        _groups(inputs, frame, split, None if labels is None else labels.iloc[rows]) if len(rows) else (rows, "")
    )
    given = named | {"sigma": sigma, "group": group, "log": log, "split": split, "sheet": sheet}
    arguments = {name: value for name, value in given.items() if value}
    return Training(
        table, roles[0], inputs, log, frame, y[rows], errors, groups, rows, unit, _by_label(table, problems), arguments
    )


def _by_label(table: pd.DataFrame, problems: Problems) -> dict[str, str]:
    skipped = {str(table.index[row]): "; ".join(problems[row]) for row in sorted(problems)}
    if skipped:
        logging.getLogger("jaxprop").warning("\n".join(describe_skipped(skipped)))
    return skipped
