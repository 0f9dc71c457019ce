import numpy as np
import pandas as pd
import pytest

import jaxprop as jp
from jaxprop.recipes.training import prepare


def test_predict_keeps_every_row_and_says_why(boiling_model):
    table = pd.DataFrame(
        {"note": "mine", " Smiles": ["CCO", "C1CC", None, "CCC", "[Na+].[Cl-]"]}, index=[9, 9, 7, 6, 5]
    )
    found = boiling_model.predict(table)
    assert found.index.equals(table.index) and list(found)[:2] == ["note_input", " Smiles"]
    assert found["prediction"].notna().tolist() == [True, False, False, True, True]
    assert ["valid" in found["note"].iloc[1], "empty" in found["note"].iloc[2], "Na" in found["note"].iloc[4]] == [
        True
    ] * 3
    assert not found["in_domain"].iloc[[1, 2, 4]].any()
    assert len(boiling_model.predict(table[:0])) == 0 and boiling_model.predict(table[1:3])["prediction"].isna().all()


def test_unusable_rows_are_listed(numbers):
    table = numbers.astype(object)
    table.loc[3, "y"], table.loc[5, "a"], table.loc[8, "b"] = "<0.5", "oops", None
    training = prepare(table, "Y")
    assert len(training.y) == 57 and training.inputs.features == ("a", "b", "c")
    assert training.skipped == {
        "3": "column 'y': '<0.5' is a limit, not a measured value",
        "5": "column 'a': 'oops' is not a finite number",
        "8": "column 'b': the value is missing",
    }


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"features": "d"}, "no column 'd'.*'a', 'b'"),
        ({}, {"features": ["a", "y"]}, "only one role"),
        ({"y": np.arange(60) - 1.0}, {"log": True}, "'y', row 0, 1: the logarithm"),
        ({"s": np.arange(60) / 60}, {"sigma": "s"}, "'s', row 0: a standard error"),
        ({"s": [None, *np.ones(59)]}, {"sigma": "s"}, "'s', row 0: a standard error"),
        ({"T": np.arange(60) - 1.0}, {"temperature": "T"}, "row 0, 1.*kelvin"),
        ({"T (°C)": 25.0}, {"temperature": "T (°C)"}, "kelvin"),
        ({"y": 1.0}, {}, "same value"),
        ({"d": None}, {"features": ["a", "d"]}, "'d' has no numbers"),
        ({"y": [1, 2, 3] + [None] * 57}, {}, "Only 3 rows"),
    ],
)
def test_bad_input_names_its_cause(numbers, changes, options, message):
    with pytest.raises(jp.InputError, match=message):
        prepare(numbers.assign(**changes), "y", **options)


def test_a_total_is_not_a_measurement(numbers):
    table = numbers.assign(name=["run"] * 59 + ["Total"])[["name", "a", "y"]]
    assert list(prepare(table, "y").skipped) == ["59"]


def test_one_molecule_stays_in_one_group_whatever_its_label():
    table = pd.DataFrame(
        {
            "smiles": ["CCO", "OCC", *("C" * n for n in range(1, 11))],
            "y": range(12),
            "other": 1.0,
            "lab": list("abbcdefghijk"),
        }
    )
    training = prepare(table, "y")
    assert training.inputs.columns == ("smiles",) and training.groups[0] == training.groups[1] != training.groups[2]
    assert len(set(prepare(table, "y", group="lab").groups[:3])) == 1


@pytest.mark.parametrize("model", ["auto", "gp", "krr", "svr", "lasso", "mlp", "knn", "forest"])
def test_every_model_fits_predicts_and_saves(numbers, model, tmp_path):
    fitted = jp.fit(numbers[:48], "y", model=model, log=True)
    fitted.save(tmp_path / "model")
    new = pd.concat([numbers[48:], numbers[:1] + 20])
    found = jp.load(tmp_path / "model").predict(new[["c", "y", "a", "b"]])
    np.testing.assert_array_equal(found["prediction"], fitted.predict(new)["prediction"])
    assert fitted.summary.held_out["rmse"] < (1 if model == "lasso" else 0.85) * fitted.summary.baseline["rmse"]
    near = found[:-1]
    assert near["y"].between(near["lower"], near["upper"]).mean() > 0.6 and (near["std"] > 0).all()
    assert near["in_domain"].mean() > 0.6 and not found["in_domain"].iloc[-1]


def test_negatives_in_accounting_forms_are_read_or_refused_and_never_dropped(numbers):
    y = numbers["y"] - 4
    trailing, bracketed = (
        y.map(lambda v, form=form: form.format(-v) if v < 0 else f"{v:.4f}") for form in ("{:.4f}-", "({:.4f})")
    )
    np.testing.assert_allclose(prepare(numbers.assign(y=trailing), "y").y, y, atol=1e-9)
    with pytest.raises(jp.InputError, match="Column 'y', row .* negative number or an estimate"):
        prepare(numbers.assign(y=bracketed), "y")
    assert list(prepare(numbers.assign(y=["(1.5)", *y[1:]]), "y").skipped) == ["0"]


@pytest.mark.parametrize("unit", ["°C", "[C]", "degF", "K"])
def test_a_row_of_units_must_say_kelvin(salt_model, salts, unit):
    table = pd.concat([pd.DataFrame({"T": [unit]}), salts[:2]], ignore_index=True)
    if unit == "K":
        assert salt_model.predict(table)["prediction"].isna().tolist() == [True, False, False]
    else:
        with pytest.raises(jp.InputError, match="kelvin"):
            salt_model.predict(table)


def test_a_total_is_not_predicted(salt_model, salts):
    table = salts[:2].assign(name=["first", "Total"])[["name", "cation", "anion", "T"]]
    assert salt_model.predict(table)["note"].str.contains("total").tolist() == [False, True]
