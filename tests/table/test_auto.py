import numpy as np
import pandas as pd
import pytest

import jaxprop as jp
from jaxprop.numerics.precision import eager
from jaxprop.recipes.auto import bend, conditioning, covariance, learning
from jaxprop.recipes.auto.states import Rows, StateBasis, summarise
from jaxprop.recipes.auto.systems import Systems
from jaxprop.recipes.auto.terms import prepare


@pytest.mark.parametrize("bends", [False, True])
def test_compressed_rows_give_the_plain_gps_likelihood_and_held_out_predictions(salts, monkeypatch, bends):
    monkeypatch.setattr("jaxprop.recipes.auto.states._NEGLIGIBLE", 1e-9)
    table, random = salts.sample(90, random_state=0), np.random.default_rng(0)
    systems, system = Systems.of([table["cation"].tolist(), table["anion"].tolist()], np.empty((90, 0)))
    T = table["T"].to_numpy()
    rows = Rows(system, StateBasis.of(T, None, 90)(T, None, 90), random.normal(size=90), random.uniform(0.5, 2, 90))
    theta = {
        name: value + 0.3 * random.normal(size=value.shape)
        for name, value in learning.priors(systems, rows, bends)[0].centre.items()
    }
    theta["bend"] += 1
    y, step = bend.bent(theta, rows.y), 1e-5
    stretch = (bend.bent(theta, rows.y + step) - bend.bent(theta, rows.y - step)) / (2 * step)
    kernels, noise = (conditioning.kernels_between([theta], systems)[0], covariance.noise_variance(theta) / rows.weight)
    K = covariance.expand(theta, kernels, (system, rows.basis), (system, rows.basis))

    block = learning._blocks(systems, rows, summarise(rows), np.arange(systems.count), bends)[0]
    plain = y @ np.linalg.solve(K + np.diag(noise), y) + np.linalg.slogdet(K + np.diag(noise))[1]
    assert learning._loss(theta, block)[0] == pytest.approx(
        (plain + np.log(rows.weight).sum()) / 2 - np.log(stretch).sum()
    )

    exact, groups = conditioning.Exact(theta, kernels, rows), np.arange(systems.count) // 3
    for found, labels in (
        (exact.without_each_row(), np.arange(90)),
        (exact.without_each_group(groups), groups[system]),
    ):
        for row in range(0, 90, 9):
            rest = labels != labels[row]
            gain = np.linalg.solve((K + np.diag(noise))[np.ix_(rest, rest)], K[rest, row])
            assert found.error[row] == pytest.approx(y[row] - gain @ y[rest], rel=1e-5)
            assert found.variance[row] == pytest.approx(K[row, row] - gain @ K[rest, row], rel=1e-4)


def test_molecules_beat_the_baseline_with_intervals_and_a_domain_that_hold(boiling, boiling_model):
    new = boiling_model.predict(boiling.drop(boiling.index[::7]))
    error = (new["prediction"] - new["boiling_point_K"]).abs()
    assert error.mean() < 0.35 * boiling_model.summary.baseline["mae"]
    assert 0.6 < boiling_model.summary.held_out["mae"] / error.mean() < 1.6
    assert 0.8 < new["boiling_point_K"].between(new["lower"], new["upper"]).mean() < 0.98
    assert error[~new["in_domain"]].mean() > 1.3 * error[new["in_domain"]].mean()


def test_a_rows_own_target_does_not_reach_its_held_out_prediction(numbers):
    X, y = numbers[["a", "b", "c"]], numbers["y"].to_numpy()
    swapped = y.copy()
    # Swapping two targets of one group keeps the target's mean and spread.
    swapped[[0, 1]] = y[[1, 0]]
    groups = np.r_[0, np.arange(59)]
    before, after = (jp.Auto().fit(X, target, groups=groups).held_out.loc for target in (y, swapped))
    np.testing.assert_allclose(after[:2], before[:2], rtol=1e-4)
    assert np.abs(after - before).max() > 1e-2


def test_explanations_add_up(boiling_model, salt_model, salts):
    found = boiling_model.predict(
        pd.DataFrame({"smiles": ["CCCCCCO", "bad", boiling_model.fitted.systems.smiles()[0][3]]}), explain=True
    )
    np.testing.assert_allclose(found.filter(like="share").sum(axis=1, min_count=1), found["prediction"])
    assert found["nearest 1"][2] == found["smiles"][2]
    found = salt_model.predict(salts[:2], explain=True)
    np.testing.assert_allclose(np.exp(found.filter(like="share").sum(axis=1)), found["prediction"])


def test_salts_are_smooth_in_temperature_and_shrug_off_a_gross_error(salts, salt_model):
    summary = salt_model.summary
    assert next(iter(summary.suspects)) == "10" and summary.unit == "salts" and "logarithm" in str(summary)
    assert summary.by_row["mape"] < summary.held_out["mape"] < 15
    np.testing.assert_allclose(salt_model.predict(salts)["prediction"], salts["true"], rtol=0.06)
    curve = salt_model.predict(salts.loc[[10] * 200].assign(T=np.linspace(260, 400, 200)))
    steps = np.diff(np.log(curve["prediction"]))
    assert (steps < 0).all() and np.abs(np.diff(steps)).max() < 0.03 * np.abs(steps).max()
    assert not curve["in_domain"].iloc[0] and "training range" in curve["note"].iloc[0]


def test_one_column_of_salts_in_either_order(salts, salt_model):
    joined = np.where(salts.index % 2, salts["cation"] + "." + salts["anion"], salts["anion"] + "." + salts["cation"])
    table = salts.assign(il=joined)
    model = jp.fit(table, "viscosity", smiles="il", temperature="T")
    np.testing.assert_allclose(model.predict(table)["prediction"], salt_model.predict(salts)["prediction"], rtol=1e-6)
    assert "not a salt" in model.predict(table[:1].assign(il="CCO"))["note"].item()


def test_screening(salts, salt_model):
    cations, anions = [*salts["cation"].unique(), "C1CC", "[Cl-]"], salts["anion"].unique()
    ranked = jp.screen(salt_model, cations, anions, temperature=285)
    best = salts.query("`T` == 285").nsmallest(1, "true").iloc[0]
    assert ranked.iloc[0][["cation", "anion"]].tolist() == [best["cation"], best["anion"]]
    assert (
        len(ranked) == 26 and ranked["prediction"][:24].is_monotonic_increasing and "charge of -1" in ranked["note"][25]
    )
    limit = ranked["prediction"][5]
    likely = jp.screen(salt_model, cations[:6], anions, temperature=285, below=limit, top=6)
    assert len(likely) == 6 and likely["probability"].iloc[[0, 5]].tolist() == pytest.approx([1, 0.5], abs=0.01)
    with pytest.raises(jp.InputError, match="needs a temperature"):
        jp.screen(salt_model, cations, anions)


def test_twenty_rows_and_molecules_with_a_numeric_input():
    table = pd.DataFrame(
        {"smiles": ["C" * n + "O" for n in range(1, 11)] * 2, "x": np.random.default_rng(0).random(20)}
    )
    table["y"] = 2 * table["smiles"].str.len() + 5 * table["x"]
    model = jp.fit(table, "y", smiles="smiles", features="x")
    assert model.predict(pd.DataFrame({"smiles": ["C" * 14 + "O"], "x": [0.5]}))["prediction"].item() == pytest.approx(
        32.5, abs=1.5
    )


def test_inducing_points_agree_with_the_exact_model():
    random = np.random.default_rng(0)
    X = random.random((700, 2))
    y = np.sin(4 * X).sum(axis=1) + 0.05 * random.normal(size=700)
    sparse, exact = (jp.Auto(exact_rows=rows).fit(X[:500], y[:500]) for rows in (120, None))
    assert exact.exact and not sparse.exact
    assert np.abs(sparse.predict(X[500:]) - exact.predict(X[500:])).mean() < 0.01
    assert jp.metrics.score("coverage", y[500:], sparse.predict_distribution(X[500:])) > 0.8


@pytest.mark.parametrize("smiles", [(), "cation"])
def test_one_substance_at_many_temperatures(salts, smiles):
    table = salts.loc[[0] * 14].assign(T=np.linspace(280, 360, 14))
    table["y"] = 1000 - 0.6 * table["T"] + 0.1 * np.random.default_rng(0).normal(size=14)
    model = jp.fit(table, "y", smiles=smiles, temperature="T")
    assert model.summary.unit == "rows" and model.summary.held_out["rmse"] < 0.4
    assert model.predict(table[:1].assign(T=300.0))["prediction"].item() == pytest.approx(820, abs=0.3)


def test_a_salt_is_predicted_the_same_in_either_resonance_form(salt_model):
    rows = pd.DataFrame({"cation": ["CCn1cc[n+](C)c1", "CC[n+]1ccn(C)c1"], "anion": ["N#C[N-]C#N", "N#CN=C=[N-]"]})
    found = salt_model.predict(rows.assign(T=300))
    np.testing.assert_allclose(*found[["prediction", "std"]].to_numpy())
    assert found["cation"].tolist() == rows["cation"].tolist()


def test_sources_that_write_ambient_pressure_differently_teach_no_pressure_slope(salts):
    other_source = np.arange(len(salts)) % 3 == 0
    table = salts.assign(
        P=np.where(other_source, 100, 101.325), viscosity=salts["viscosity"] * (1 + 0.2 * other_source)
    )
    inputs = table[["cation", "anion", "T", "P"]]
    fitted = jp.Auto(("cation", "anion"), "T", "P", log=True, calibrate=False).fit(inputs, table["viscosity"])
    np.testing.assert_allclose(fitted.predict(inputs.assign(P=150)), fitted.predict(inputs), rtol=0.02)
    assert StateBasis.of(None, np.linspace(7300, 7400, 9), 9).ambient is None


def test_kernels_spread_from_distinct_ions_equal_those_of_each_pair(salts, monkeypatch):
    table = salts.drop_duplicates(["cation", "anion"])
    systems = Systems.of([table["cation"].tolist(), table["anion"].tolist()], table[["true"]].to_numpy())[0].padded(128)
    random = np.random.default_rng(0)
    start = covariance.priors(systems.with_themselves(), 4)[0].centre
    theta = {name: value + 0.3 * random.normal(size=value.shape) for name, value in start.items()}
    assert systems.against(systems)["components"][0]["rows"] is not None
    spread, own = (covariance.system_kernels(theta, p) for p in (systems.against(systems), systems.with_themselves()))
    monkeypatch.setattr("jaxprop.recipes.auto.systems.coarse", lambda size: 10**6)
    for found, diagonal, plain in zip(
        spread, own, covariance.system_kernels(theta, systems.against(systems)), strict=True
    ):
        np.testing.assert_allclose(found, plain, rtol=1e-6)
        np.testing.assert_allclose(diagonal, plain.diagonal(), rtol=1e-6)


def test_a_split_by_row_lets_repeats_predict_each_other(boiling):
    twice = pd.concat([boiling[::14]] * 2, ignore_index=True)
    by_row, by_molecule = (jp.fit(twice, "boiling_point_K", split=split).summary for split in ("row", None))
    assert by_row.held_out["mae"] < 0.2 * by_molecule.held_out["mae"]


def test_a_table_with_a_state_is_summarised_when_it_is_large(salts, monkeypatch):
    monkeypatch.setattr("jaxprop.recipes.catalogue.Auto", lambda *inputs: jp.Auto(*inputs, exact_rows=64))
    summary = jp.fit(salts, "viscosity", smiles=["cation", "anion"], temperature="T").summary
    assert "inducing points" in str(summary) and summary.held_out["r2_of_log"] > 0.5


def test_a_sum_over_the_ions_atoms_extrapolates_to_a_longer_chain(salts):
    table = salts.drop_duplicates(["cation", "anion"])[["cation", "anion"]]
    new = table[:4].assign(cation="C" * 14 + "n1cc[n+](C)c1")

    def mass(rows):
        return jp.chem.RDKitDescriptors()(rows["cation"] + "." + rows["anion"])["rdkit.MolWt"]

    fitted = jp.Auto(("cation", "anion"), calibrate=False).fit(table, mass(table))
    np.testing.assert_allclose(fitted.predict(new), mass(new), rtol=0.02)


def test_straightening_undoes_any_bend():
    random = np.random.default_rng(0)
    for value in 2 * random.normal(size=20):
        theta, u = {"bend": np.array([value])}, 5 * random.normal(size=50)
        back, stretch = bend.straightened(theta, bend.bent(theta, u))
        np.testing.assert_allclose(back, u, atol=1e-12)
        moved = bend.straightened(theta, bend.bent(theta, u) + 1e-7)[0]
        np.testing.assert_allclose(stretch, (moved - back) / 1e-7, rtol=1e-5)


def test_the_bend_follows_the_data_and_reverses_for_the_reciprocal(salts):
    X, model = salts[["cation", "anion", "T"]], jp.Auto(("cation", "anion"), "T", log=True, calibrate=False)
    plain = salts["anion"].str.len() / 8 + salts["cation"].str.len() / 6 + 1500 / salts["T"]
    plain = ((plain - plain.mean()) / plain.std()).to_numpy() + 0.01 * np.random.default_rng(0).normal(size=len(X))
    crowded = plain + 0.2 * np.hypot(plain, 1)
    fits = [model.fit(X, np.exp(logs)) for logs in (plain, crowded, -crowded)]
    straight, up, down = (bend.strength(fitted.theta).item() for fitted in fits)
    assert abs(straight) < 0.03 and up > 0.12 and down == pytest.approx(-up, abs=0.01)
    np.testing.assert_allclose(np.log(fits[1].predict(X)), crowded, atol=0.05)


def test_numpy_and_compiled_kernels_agree(salts):
    table = salts.drop_duplicates(["cation", "anion"])
    systems = Systems.of([table["cation"].tolist(), table["anion"].tolist()], table[["true"]].to_numpy())[0].padded(128)
    random, pairs = np.random.default_rng(0), systems.against(systems)
    start = covariance.priors(systems.with_themselves(), 4)[0].centre
    theta = {name: value + 0.3 * random.normal(size=value.shape) for name, value in start.items()}
    compiled = eager(lambda theta, pairs: covariance.between_systems(theta, prepare(pairs)))(theta, pairs)
    for found, expected in zip(covariance.system_kernels(theta, pairs), compiled, strict=True):
        assert isinstance(found, np.ndarray)
        np.testing.assert_allclose(found, expected, rtol=1e-9)
