"""Which columns of a table a model uses, and reading them."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxprop.errors import listing, require
from jaxprop.io.cells import NumberReader
from jaxprop.io.tables import column
from jaxprop.numerics.parameters import Module, as_names, setting

_NOT_KELVIN = re.compile(r"°\s*[cf]\b|℃|celsius|fahrenheit|deg_?\s*[cf]\b|[(\[/,_]\s*c\s*[)\]]?$", re.IGNORECASE)
_TOTAL = re.compile(r"\s*(grand )?(total|sum|average|mean):?\s*", re.IGNORECASE)


def _require_kelvin(name: str | None, label: str) -> None:
    require(not _NOT_KELVIN.search(label), f"Column '{name}' must be converted to kelvin, and relabelled.")


class Problems(dict[int, list[str]]):
    """Why rows can't be used, by position."""

    def add(self, name: str, reasons: dict[int, str]) -> None:
        for row, reason in reasons.items():
            self.setdefault(row, []).append(f"column '{name}': {reason}")

    def usable(self, rows: int) -> np.ndarray:
        return np.setdiff1d(np.arange(rows), list(self))


class Cleaned(NamedTuple):
    """A table's inputs as canonical SMILES and floats, indexed by position, and what was wrong."""

    frame: pd.DataFrame
    problems: Problems


class Inputs(Module):
    """The columns that a prediction needs.

    Attributes:
        salt: Whether the one SMILES column holds `cation.anion`, which makes two components.
        merge_resonance: Whether each ion is rewritten in its usual resonance form.
    """

    smiles: tuple[str, ...] = setting((), converter=as_names)
    features: tuple[str, ...] = setting((), converter=as_names)
    temperature: str | None = setting(None)
    pressure: str | None = setting(None)
    salt: bool = setting(False)
    merge_resonance: bool = setting(True, repr=False)

    def __check_init__(self) -> None:
        _require_kelvin(self.temperature, self.temperature or "")

    @property
    def components(self) -> tuple[str, ...]:
        return ("cation", "anion") if self.salt else self.smiles

    @property
    def numeric(self) -> tuple[str, ...]:
        """The features, then the state."""
        return (*self.features, *as_names(self.temperature), *as_names(self.pressure))

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.smiles, *self.numeric)

    def read(self, table: pd.DataFrame) -> Cleaned:
        values: dict[str, Any] = {}
        problems, reader = Problems(), NumberReader(table)
        for name in self.smiles:
            values |= self._molecules(name, column(table, name), problems)
        for name in self.numeric:
            values[name], reasons = reader.read(column(table, name))
            problems.add(name, reasons)
        totals = [row for row, cell in enumerate(table.iloc[:, 0]) if isinstance(cell, str) and _TOTAL.fullmatch(cell)]
        problems.add(str(table.columns[0]), dict.fromkeys(totals, "the row is a total, not a measurement"))
        if self.temperature:
            # A row of units may follow the header.
            for cell in column(table, self.temperature).iloc[:2][np.isnan(values[self.temperature][:2])]:
                if not any(map(str.isdigit, str(cell))):
                    _require_kelvin(self.temperature, f"({str(cell).strip(' ()[]')})")
            cold = np.flatnonzero(values[self.temperature] <= 0).tolist()
            problems.add(self.temperature, dict.fromkeys(cold, "a temperature must be in kelvin, above zero"))
        return Cleaned(pd.DataFrame(values, range(len(table))), problems)

    def _molecules(self, name: str, cells: pd.Series, problems: Problems) -> dict[str, Any]:
        from jaxprop.chem.molecules import ions, parse

        parsed = [parse(cell, self.merge_resonance) for cell in cells.tolist()]
        problems.add(name, {row: found.problem for row, found in enumerate(parsed) if found.smiles is None})
        if not self.salt:
            return {name: pd.Series([found.smiles for found in parsed], dtype=object)}
        pairs = [ions(found.smiles) if found.smiles else ("", "") for found in parsed]
        problems.add(
            name, {row: "it is not a salt of one cation and one anion" for row, pair in enumerate(pairs) if not pair}
        )
        return {
            side: pd.Series([pair and pair[place] for pair in pairs], dtype=object)
            for place, side in enumerate(self.components)
        }

    def joined(self, frame: pd.DataFrame) -> list[str]:
        """Each row's components as one SMILES."""
        return [".".join(parts) for parts in zip(*(frame[name] for name in self.components), strict=True)]


def require_distinct(names: Iterable[str]) -> None:
    names = list(names)
    twice = sorted({name for name in names if names.count(name) > 1})
    require(not twice, f"Column {listing(map(repr, twice))} can have only one role: target, input, error or group.")
