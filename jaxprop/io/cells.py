"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxprop.errors import InputError

BRACKETED = "is in brackets, which could mark a negative number or an estimate"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "--", "?", "nd", "n.d."}
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
# Full-width forms only: other compatibility forms would turn 10² into 102.
_TYPOGRAPHY |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_SPACED = re.compile(r"[+-]?\d{1,3}([ ']\d{3})+([.,]\d*)?")


def _number(mark: str, grouping: str) -> re.Pattern[str]:
    mark, grouping = re.escape(mark), re.escape(grouping)
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?", re.ASCII)


_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}


def is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def _tidy(text: str) -> str:
    text = text.translate(_TYPOGRAPHY).strip().removeprefix("'")
    if text.endswith("-") and text[:1].isdigit():
        text = f"-{text[:-1]}"
    return re.sub("[ ']", "", text) if _SPACED.fullmatch(text) else text


def _marks(text: str) -> list[str]:
    """The decimal marks under which some text is a number."""
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text)]


def looks_numeric(cell: Any) -> bool:
    return bool(_marks(_tidy(cell))) if isinstance(cell, str) else isinstance(cell, int | float | np.number)


def _evidence(cells: Iterable[Any]) -> set[str]:
    """The decimal marks that some cell can't be read without."""
    readings = (_marks(_tidy(cell)) for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    return {marks[0] for marks in readings if len(marks) == 1}


class Numbers(NamedTuple):
    """A column's values, with NaN and a reason where a cell has none."""

    values: np.ndarray
    problems: dict[int, str]


def _why_not(text: str) -> str:
    if text.lower() in _MISSING:
        return "the value is missing"
    if text[0] + text[-1] == "()" and looks_numeric(text[1:-1]):
        return f"'{text[:40]}' {BRACKETED}"
    if text[0] in "<>≤≥":
        return f"'{text[:40]}' is a limit, not a measured value"
    return f"'{text[:40]}' is not a finite number"


class NumberReader:
    """Reads the numeric columns of one table. `1,234` and `1.234` follow the cells that are not ambiguous."""

    def __init__(self, table: pd.DataFrame):
        self.table = table
        self._elsewhere: set[str] | None = None

    def _table_marks(self) -> set[str]:
        if self._elsewhere is None:
            sample = self.table.iloc[: max(20, 20_000 // self.table.shape[1])].to_numpy(object).T
            numeric = [cells for cells in sample if all(is_blank(c) or looks_numeric(c) for c in cells)]
            self._elsewhere = _evidence(cell for cells in numeric for cell in cells)
        return self._elsewhere

    def _resolve(self, text: str, own: set[str], where: str) -> str:
        marks = own or self._table_marks() or ({"."} if "." in text else set())
        if len(marks) == 1 and (own or marks == {"."} or "," in text):
            return next(iter(marks))
        if "." in text and "." in marks and not own:
            return "."
        raise InputError(
            f"{where}: '{text}' could have a decimal mark or a thousands separator. Write the column "
            "without separators, and with one kind of decimal mark."
        )

    def read(self, cells: pd.Series) -> Numbers:
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(float, na_value=np.nan, copy=True)
        else:
            values = self._convert(cells)
        bad = np.flatnonzero(~np.isfinite(values))
        values[bad] = np.nan
        return Numbers(
            values,
            {int(row): _why_not("" if is_blank(cell := cells.iloc[row]) else _tidy(str(cell)) or "'") for row in bad},
        )

    def _convert(self, cells: pd.Series) -> np.ndarray:
        items, own, known = cells.tolist(), None, {}
        for row, cell in enumerate(items):
            if not isinstance(cell, str):
                items[row] = float(cell) if hasattr(cell, "__float__") else math.nan
                continue
            if cell not in known:
                text = _tidy(cell)
                marks = _marks(text)
                if len(marks) == 2 and ("," in text or "." in text):
                    own = _evidence(set(cells)) if own is None else own
                    marks = [self._resolve(text, own, f"Row {cells.index[row]}, column '{cells.name}'")]
                plain = text.replace("," if marks[:1] == ["."] else ".", "").replace(",", ".")
                known[cell] = float(plain) if marks else math.nan
            items[row] = known[cell]
        return np.array(items, float)
