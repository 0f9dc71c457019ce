"""Each file format as numbered rows of cells."""

import csv
import gzip
import io
import itertools
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from jaxprop.errors import InputError, listing, require

Rows = Iterator[tuple[int, list[Any]]]
#: A way to read a file from its start: with one separator, or from one sheet.
Reading = Callable[[], Rows]

MAX_LINE_CHARACTERS = 2_000_000
MAX_WORKBOOK_BYTES = 10**9
# In order of preference, as nearly any bytes are valid in the last.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = (",", ";", "\t", "|")


def format_of(path: Path) -> str:
    """The suffix in lower case, after any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _binary(path: Path) -> IO[bytes]:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # type: ignore[return-value]


def _lines(path: Path) -> Iterator[str]:
    from charset_normalizer import from_bytes

    with _binary(path) as file:
        head = file.read(2**18) + file.readline(2**12)
        head = head[: len(head) // 2 * 2] if b"\0" in head else head
        sound = [match.encoding for match in from_bytes(head, threshold=9, cp_isolation=_ENCODINGS)]
        require(sound, f"{path.name} is not text. Save it as CSV in UTF-8, or as xlsx.")
        file.seek(0)
        with io.TextIOWrapper(file, min(sound, key=_ENCODINGS.index), newline="") as reader:
            while line := reader.readline(MAX_LINE_CHARACTERS):
                require(
                    len(line) < MAX_LINE_CHARACTERS,
                    f"{path.name} has a line of over {MAX_LINE_CHARACTERS:,} characters.",
                )
                yield line.removeprefix("\ufeff")


def _delimited(path: Path, separator: str) -> Rows:
    # Strict, or an unclosed quote would swallow the rows after it.
    reader = csv.reader(_lines(path), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Row {line} of {path.name} can't be read; check its quotation marks ({error}).") from error


def _smiles_lines(path: Path) -> Rows:
    rows = (
        (line, text.split("\t") if "\t" in text else text.split())
        for line, text in enumerate(map(str.strip, _lines(path)), 1)
        if text
    )
    first = list(itertools.islice(rows, 1))
    if first and "smiles" in map(str.lower, first[0][1]):
        yield from itertools.chain(first, rows)
        return
    yield 0, ["smiles", "name"]
    for line, cells in itertools.chain(first, rows):
        yield line, [cells[0], " ".join(cells[1:])]


def _structures(path: Path) -> Rows:
    from rdkit import Chem, rdBase

    def record(mol: Any) -> dict[str, str]:
        if mol is None:
            return {}
        fields = {name: mol.GetProp(name) for name in mol.GetPropNames()}
        own = {"smiles": Chem.MolToSmiles(mol), "name": mol.GetProp("_Name")}
        return {name: value for name, value in own.items() if name not in map(str.lower, fields)} | fields

    with _binary(path) as file, rdBase.BlockLogs():
        records = [record(mol) for mol in Chem.ForwardSDMolSupplier(file)]
    names = list(dict.fromkeys(name for fields in records for name in fields))
    yield 0, ["record", *names]
    for number, fields in enumerate(records, 1):
        yield number, [number, *(fields.get(name, "") for name in names)]


def _parquet(path: Path) -> Rows:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        yield 0, file.schema_arrow.names
        batches = (
            zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in file.iter_batches(4096)
        )
        yield from enumerate(map(list, itertools.chain.from_iterable(batches)), 1)


def _workbook(path: Path) -> Any:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    require(size <= MAX_WORKBOOK_BYTES, f"{path.name} unpacks to over 1 GB. Save it as CSV.")
    return load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)


def _sheet(sheet: Any) -> Rows:
    # Some programs record a wrong size for the sheet, which would cut rows off.
    sheet.reset_dimensions()
    yield from enumerate(map(list, sheet.iter_rows(values_only=True)), 1)


def readings(path: Path, sheet: str | None = None) -> dict[str, Reading]:
    """The ways in which a file might hold its table, by name."""
    require(path.is_file(), f"There is no file {path}.")
    require(path.stat().st_size, f"{path.name} is empty.")
    kind = format_of(path)
    require(kind not in (".xls", ".ods", ".numbers"), f"Save {path.name} as xlsx or CSV first.")
    if kind in (".xlsx", ".xlsm"):
        sheets = {found.title: found for found in _workbook(path).worksheets}
        require(sheet is None or sheet in sheets, f"There is no sheet '{sheet}'. There are: {listing(sheets)}.")
        chosen = [sheet] if sheet else [name for name, found in sheets.items() if found.sheet_state == "visible"]
        return {name: partial(_sheet, sheets[name]) for name in chosen}
    if single := {".smi": _smiles_lines, ".sdf": _structures, ".sd": _structures, ".parquet": _parquet}.get(kind):
        return {kind: partial(single, path)}
    return {separator: partial(_delimited, path, separator) for separator in _SEPARATORS}
