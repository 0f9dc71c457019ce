import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxprop as jp
from jaxprop.io import model_file

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize("archive", sorted(FIXTURES.glob("format-*.zip")), ids=lambda path: path.stem)
def test_models_that_released_versions_saved_still_predict_the_same(archive, tmp_path):
    zipfile.ZipFile(archive).extractall(tmp_path)
    models = sorted(tmp_path.glob("*.jaxprop"))
    assert len(models) >= 12
    for path in models:
        expected = pd.read_csv(path.with_suffix(".csv"))
        found = jp.load(path).predict(expected.loc[:, :"prediction"].iloc[:, :-1])
        columns = ["prediction", "std", "lower", "upper"]
        np.testing.assert_allclose(found[columns], expected[columns], rtol=1e-4, err_msg=path.name)


@pytest.fixture
def saved(problem, tmp_path):
    X, y, new = problem
    fitted = jp.KernelRidge().fit(X[:8], y[:8])
    jp.save(fitted, tmp_path / "model")
    return tmp_path / "model", new, fitted.predict(new)


def test_a_truncated_or_altered_file_is_refused_or_unharmed(saved):
    path, new, expected = saved
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(400):
        damaged, place = bytearray(whole), random.integers(len(whole))
        damaged[place] ^= random.integers(1, 256)
        path.write_bytes(damaged if trial % 4 else whole[:place])
        try:
            np.testing.assert_array_equal(jp.load(path).predict(new), expected)
        except jp.ModelFileError:
            refused += 1
    assert refused > 300


def rewrite(path, change, **members):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | members
    document = json.loads(members["model.json"])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document | change)}).items():
            archive.writestr(name, content)


def test_newer_oversized_and_foreign_files(saved, monkeypatch, capsys):
    path = saved[0]
    pickled = io.BytesIO()
    np.save(pickled, np.array([print], object))
    for change, members, message in (
        ({}, {"0.npy": pickled.getvalue()}, "damaged"),
        ({"model": {"module": ["this", "Zen", {}]}}, {}, "Define or import"),
        ({"format": 99, "jaxprop": "9.0"}, {}, "newer jaxprop .9.0"),
    ):
        rewrite(path, change, **members)
        with pytest.raises(jp.ModelFileError, match=message):
            jp.load(path)
    assert not capsys.readouterr().out
    monkeypatch.setattr(model_file, "MAX_FILE_BYTES", 100)
    with pytest.raises(jp.ModelFileError, match="limit"):
        jp.load(path)


def test_code_is_not_saved_and_the_old_file_survives(saved):
    path, new, expected = saved
    with pytest.raises(jp.ModelFileError, match="no code"):
        jp.save(jp.GaussianProcess(mean=lambda X: X[:, 0]), path)
    np.testing.assert_array_equal(jp.load(path).predict(new), expected)


def test_a_large_factor_is_packed_and_comes_back(tmp_path):
    factor = np.tril(np.random.default_rng(0).random((300, 300)))
    jp.save(jp.Predictive(factor, np.zeros(1)), tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 0.6 * factor.nbytes
    np.testing.assert_array_equal(jp.load(tmp_path / "model").loc, factor)


def test_a_dropped_descriptor_is_named(boiling_model, tmp_path, monkeypatch):
    from rdkit.Chem import Descriptors

    boiling_model.save(tmp_path / "model")
    monkeypatch.setattr(Descriptors, "descList", [entry for entry in Descriptors.descList if entry[0] != "TPSA"])
    with pytest.raises(jp.ModelFileError, match="TPSA"):
        jp.load(tmp_path / "model")
