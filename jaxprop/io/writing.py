"""Writing tables: all or nothing, with text that stays text in a spreadsheet."""

import csv
import gzip
import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from jaxprop.errors import require
from jaxprop.files import PathLike, atomic
from jaxprop.io.cells import is_blank, looks_numeric
from jaxprop.io.sources import format_of

_SHEET_ROWS = 1_048_576


def _rows(chunks: Iterable[pd.DataFrame]) -> Iterator[Any]:
    for place, chunk in enumerate(chunks):
        if not place:
            yield [str(name) for name in chunk.columns]
        yield from chunk.astype(object).where(chunk.notna(), None).to_numpy().tolist()


def _guarded(cell: Any) -> Any:
    """An apostrophe before text that a spreadsheet would run. No SMILES starts like that."""
    risky = isinstance(cell, str) and cell.lstrip()[:1] in ("=", "+", "-", "@") and len(cell.strip()) > 1
    return f"'{cell}" if risky and not looks_numeric(cell) else cell


def _write_delimited(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if format_of(path) in (".tsv", ".tab") else ",")
        writer.writerows(map(_guarded, row) for row in _rows(chunks))


def _as_number(text: str) -> Any:
    """The number, if a spreadsheet would show exactly this text for it; so `007` stays text."""
    try:
        number = float(text)
    except ValueError:
        return text
    return (
        number if math.isfinite(number) and text.rstrip("0" * ("." in text)).rstrip(".") == f"{number:.15g}" else text
    )


def _write_workbook(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("jaxprop")

    def cell(value: Any) -> Any:
        value = None if is_blank(value) else _as_number(value) if isinstance(value, str) else value
        if not isinstance(value, str) and value not in (math.inf, -math.inf):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"
        return text

    for count, row in enumerate(_rows(chunks), 1):
        require(count <= _SHEET_ROWS, f"A sheet holds {_SHEET_ROWS:,} rows. Write a CSV file instead.")
        sheet.append([cell(value) for value in row])
    book.save(path)


def _write_parquet(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    # Cells as read have no one type, and every chunk must have the same.
    typed = (chunk.astype(dict.fromkeys(chunk.columns[chunk.dtypes == object], "string")) for chunk in chunks)  # noqa: E721
    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in typed)
    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


_WRITERS = {".xlsx": _write_workbook, ".parquet": _write_parquet} | dict.fromkeys(
    (".csv", ".tsv", ".tab", ".txt", ""), _write_delimited
)


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table, or its chunks, as CSV, TSV, xlsx or Parquet, by the path's suffix."""
    kind = format_of(Path(path))
    require(kind in _WRITERS, f"A table can be written as .csv, .tsv, .xlsx or .parquet, not as {kind}.")
    with atomic(path) as scratch:
        _WRITERS[kind](scratch, [table] if isinstance(table, pd.DataFrame) else table)
