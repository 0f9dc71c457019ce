"""Finding the table in a file, and its columns by name. Cells come back as they were written."""

import itertools
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxprop.errors import InputError, listing, require
from jaxprop.files import PathLike
from jaxprop.io.cells import is_blank, looks_numeric
from jaxprop.io.sources import Reading, format_of, readings

MAX_ROWS = 1_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
_HEADER_SEARCH_ROWS = 60
_CHUNK_CELLS = 500_000


def _plain(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def matching_columns(table: pd.DataFrame, name: str) -> list[int]:
    """The positions of the columns with this name: exactly, or else whatever their case and spacing."""
    exact = [place for place, column in enumerate(table.columns) if str(column) == name]
    return exact or [place for place, column in enumerate(table.columns) if _plain(column) == _plain(name)]


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """The one column with this name, or an error that lists the real ones."""
    places = matching_columns(table, name)
    require(places, f"There is no column '{name}'. There are: {listing(map(repr, map(str, table.columns)), 40)}.")
    require(len(places) == 1, f"{len(places)} columns are named '{name}'. Rename all but one.")
    return table.iloc[:, places[0]]


class _Header(NamedTuple):
    """A possible header, with the fields in the order in which they decide between rivals."""

    matches: int
    tidy: bool
    filled: int
    position: int


def _width(cells: list[Any]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if not is_blank(cell)), default=0)


def _find_header(reading: Reading, expected: set[str]) -> _Header | None:
    """The first row with the most expected names; failing that, the first that is as full as a header is."""
    rows: list[list[Any]] = []
    try:
        for _, cells in itertools.islice(reading(), _HEADER_SEARCH_ROWS):
            rows.append(cells)
    except InputError:
        # Under the wrong separator, sound quotes look broken. Under the right one, this is raised again.
        if not rows:
            raise
    filled = [sum(not is_blank(cell) for cell in cells) for cells in rows]
    if not any(filled):
        return None
    matches = [len(expected & set(map(_plain, cells))) for cells in rows]
    usual = sorted(count for count in filled if count)[sum(map(bool, filled)) // 2]
    full = [count >= max(min(2, usual), 0.6 * usual) for count in filled]
    position = max(range(len(rows)), key=lambda place: (matches[place], full[place], -place))
    tidy = all(_width(cells) <= len(rows[position]) for cells in rows[position:])
    return _Header(matches[position], tidy, filled[position], position)


def _choose(path: Path, expected: set[str], sheet: str | None) -> tuple[Reading, int]:
    ways, headers, errors = readings(path, sheet), {}, []
    for name, reading in ways.items():
        try:
            if header := _find_header(reading, expected):
                headers[name] = header
        except InputError as error:
            errors.append(error)
    if not headers:
        raise errors[0] if errors else InputError(f"{path.name} is empty.")
    best = max(headers, key=lambda name: (headers[name].matches, headers[name].filled > 1, *headers[name][1:3]))
    if format_of(path).startswith(".xls"):
        rivals = [name for name, header in headers.items() if header.matches == headers[best].matches > 0]
        require(len(rivals) < 2, f"Sheets {listing(rivals)} all have these columns. Choose one with --sheet.")
    return ways[best], headers[best].position


def _chunks(path: Path, expected: set[str], sheet: str | None) -> Iterator[pd.DataFrame]:
    reading, position = _choose(path, expected, sheet)
    rows = itertools.islice(reading(), position, None)
    header = next(rows)[1]
    names = ["" if is_blank(cell) else str(cell).strip() for cell in header[: _width(header)]]
    require(len(names) <= MAX_COLUMNS, f"{path.name} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    lines: list[int] = []
    body: list[list[Any]] = []
    blanks: list[int] = []
    for line, cells in rows:
        if all(map(is_blank, cells)):
            # In a table of one column, an empty row is an empty cell, unless nothing follows it.
            blanks += [line] * (len(names) == 1)
            continue
        if len(cells) > len(names) and _width(cells) > len(names):
            raise InputError(
                f"Row {line} of {path.name} has {_width(cells)} cells, but the header has {len(names)}. "
                "Name every column, and quote any cell that holds the separator."
            )
        if cells == header and len(names) > 1 and not any(map(looks_numeric, cells)):
            continue
        if len(body) * len(names) >= _CHUNK_CELLS or len(body) >= 20_000:
            yield pd.DataFrame(body, lines, names, dtype=object)
            lines, body = [], []
        lines += [*blanks, line]
        body += [*([""] for _ in blanks), cells[: len(names)] + [""] * (len(names) - len(cells))]
        blanks = []
    yield pd.DataFrame(body, lines, names, dtype=object)


def read_chunks(path: PathLike, expect: Iterable[str] = (), sheet: str | None = None) -> Iterator[pd.DataFrame]:
    """`read_table` a piece at a time, for a table of any length."""
    path = Path(path)
    try:
        yield from _chunks(path, set(map(_plain, expect)), sheet)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{path.name} mixes text encodings. Save it as UTF-8.") from error
    except (OSError, EOFError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} can't be read as a {format_of(path) or 'CSV'} file: {error}") from error


def read_table(path: PathLike, expect: Iterable[str] = (), sheet: str | None = None) -> pd.DataFrame:
    """Read CSV, TSV, xlsx, Parquet, `.smi` or SDF; text formats may be gzipped.

    Cells are not converted, and the index is each row's number in the file.

    Args:
        path: The file.
        expect: Column names that help to find the header under a title, and the right sheet.
        sheet: A workbook's sheet, if several could be meant.
    """
    chunks, rows = [], 0
    for chunk in read_chunks(path, expect, sheet):
        chunks.append(chunk)
        rows += len(chunk)
        small = rows <= MAX_ROWS and rows * chunk.shape[1] <= MAX_CELLS
        require(small, f"{Path(path).name} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")
    return pd.concat(chunks)
