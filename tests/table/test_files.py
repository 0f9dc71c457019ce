import csv
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rdkit import Chem

import jaxprop as jp
from jaxprop.io.cells import NumberReader
from jaxprop.io.tables import column

CLEAN = "name,smiles,value\nethanol é,CCO,1234.5\npropane,CCC,-0.25\n"
VARIANTS = {
    "clean.csv": CLEAN.encode(),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "ansi.csv": CLEAN.encode("cp1252"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "european.CSV": CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("-0.", "−0,").encode(),
    "wide.csv": CLEAN.replace("1234.5", "１２３４．５").encode(),
    "grouped.csv": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "titled.csv": ("Boiling points, 2026\n\n" + CLEAN.replace("5\np", "5\n,,\n\np") + "\n\n").encode(),
    "shouting.tsv": CLEAN.replace("smiles,value", " SMILES , Value").replace(",", "\t").encode(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
}


def values(table, name="value"):
    return NumberReader(table).read(column(table, name)).values.tolist()


@pytest.mark.parametrize("name", VARIANTS)
def test_text_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name])
    table = jp.read_table(tmp_path / name, ["smiles", "value"])
    assert column(table, "name").tolist() == ["ethanol é", "propane"] and values(table) == [1234.5, -0.25]


def test_workbooks_parquet_smi_and_sdf(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for row in (["A title"], [], ["SMILES", "value"], ["CCO", 1.5], [], ["CCC", "2,5"]):
        (book["data"] if "data" in book else book.create_sheet("data")).append(row)
    book.save(tmp_path / "a.xlsx")
    pd.DataFrame({"smiles": ["CCO", "CCC"], "value": [1.5, 2.5]}).to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.smi").write_text("smiles value\nCCO 1.5\nCCC 2.5\n")
    with Chem.SDWriter(str(tmp_path / "a.sdf")) as writer:
        for text, value in (("CCO", "1.5"), ("CCC", "2.5")):
            mol = Chem.MolFromSmiles(text)
            mol.SetProp("value", value)
            writer.write(mol)
    for suffix in ("xlsx", "parquet", "smi", "sdf"):
        table = jp.read_table(tmp_path / f"a.{suffix}", ["smiles", "value"])
        assert column(table, "smiles").tolist() == ["CCO", "CCC"] and values(table) == [1.5, 2.5]
    assert jp.read_table(tmp_path / "a.xlsx", ["value"]).index.tolist() == [4, 6]
    book.copy_worksheet(book["data"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(jp.InputError, match="--sheet"):
        jp.read_table(tmp_path / "a.xlsx", ["value"])


def test_ambiguous_numbers_follow_the_evidence_or_are_refused():
    assert values(pd.DataFrame({"value": ["1,234", "0,5"]})) == [1.234, 0.5]
    assert values(pd.DataFrame({"value": ["1,234", "0.5"]})) == [1234, 0.5]
    assert values(pd.DataFrame({"value": ["1.234", "2"]})) == [1.234, 2]
    for table in ({"value": ["1,234", "2"]}, {"value": ["1.234", "2"], "other": ["0,5", "1"]}):
        with pytest.raises(jp.InputError, match="Row 0, column 'value'.*thousands"):
            values(pd.DataFrame(table))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"smiles,value\nCCO,1,5\n", "Row 2.*3 cells"),
        ("a.csv", b'smiles,value\nCCO,"1\nCCC,2\n', "Row 2.*quotation"),
        ("a.xlsx", b"not a workbook", "can't be read"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "can't be read"),
        ("a.csv", b"value" + b",x" * 30_000, "limit is 20,000"),
        ("a.csv.gz", gzip.compress(b"a" * 50_000_000, 1), "line of over"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(jp.InputError, match=message):
        jp.read_table(tmp_path / name, ["smiles", "value"])


def _oversized_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, archive.open("a", "w") as member:
        for _ in range(101):
            member.write(bytes(10**7))


def _oversized_model(path):
    with path.open("wb") as file:
        file.truncate(8 * 10**9 + 1)


OVERSIZED = {
    "rows.csv.gz": (lambda: b"x,y\n" + b"1,2\n" * 50_000_000, "limit of 1,000,000 rows"),
    "cells.csv.gz": (lambda: b"x," * 999 + b"y\n" + (b"1," * 999 + b"2\n") * 200_000, "50,000,000 cells"),
    "columns.csv.gz": (lambda: b"x," * 20_000 + b"y\n" + (b"1," * 20_000 + b"2\n") * 5000, "the limit is 20,000"),
    "line.csv.gz": (lambda: b"x,y\n" + b"1," * 100_000_000, "over 2,000,000 characters"),
    "atoms.csv.gz": (lambda: b"smiles,y\n" + b"C" * 4000 + b",1\n", "more than 500 heavy atoms"),
    "rings.csv.gz": (lambda: b"smiles,y\n" + b"C1CC1" * 999 + b",1\n", "more than 500 heavy atoms"),
    "text.csv.gz": (lambda: b"smiles,y\n" + b"C" * 100_000 + b",1\n", "longer than 5000 characters"),
    "book.xlsx": (_oversized_workbook, "unpacks to over 1 GB"),
    "model": (_oversized_model, "limit of 8 GB"),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_input_past_a_limit_is_refused_within_a_cap_on_memory_and_time(tmp_path, python, name):
    (make, message), path = OVERSIZED[name], tmp_path / name
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(make(), 1))
    else:
        make(path)
    printed = python(f"""
import resource, jaxprop as jp
read = jp.load if {name == "model"} else lambda path, fit=jp.fit: fit(path, "y")
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
try:
    read({str(path)!r})
except jp.JaxpropError as error:
    print(error)
""", timeout=60)  # fmt: skip
    assert message in printed


def test_text_stays_text_and_numbers_and_smiles_come_back(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "-1.50", "+3", "-1,5", "007", "[Na+].[Cl-]", "F/C=C\\F"]
    table = pd.DataFrame({"=header": cells, "x": np.arange(9) / 7})
    for name in ("a.csv", "a.xlsx", "a.parquet"):
        jp.write_table(table, tmp_path / name)
        np.testing.assert_allclose(values(jp.read_table(tmp_path / name), "x"), table["x"], rtol=1e-15)
    written = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert written == ["'=header", *(f"'{cell}" for cell in cells[:3]), *cells[3:]]
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.value for cell in sheet["A"]][1:] == [*cells[:3], -1.5, *cells[4:]]
    assert not any(cell.data_type == "f" for cell in sheet["A"])


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def chunks():
        yield pd.DataFrame({"a": [1]})
        raise jp.InputError("stop")

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(jp.InputError):
        jp.write_table(chunks(), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
