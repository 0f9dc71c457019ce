import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import jaxprop as jp


def test_the_main_job(command, tmp_path, boiling, boiling_model):
    assert "CRC Handbook" in command("example")
    boiling[::7].to_excel(tmp_path / "train.xlsx", index=False)
    printed = command(
        "fit",
        "train.xlsx",
        "--target",
        "BOILING_POINT_K",
        "--smiles",
        "smiles",
        "--out",
        "model",
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert "Held-out error" in printed and "Mean baseline" in printed and "Coverage" in printed
    (tmp_path / "new.csv").write_text("smiles\nCCO\nC1CC\n\nCCC\n")
    assert "4 rows, 2 with no value" in command("predict", "model", "new.csv", "--out", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found) == ["smiles", "prediction", "std", "lower", "upper", "in_domain", "note"]
    np.testing.assert_allclose(found["prediction"], boiling_model.predict(found[["smiles"]])["prediction"], rtol=1e-5)


def test_errors_are_messages_and_destroy_nothing(command, tmp_path, numbers, boiling_model):
    numbers.to_csv(tmp_path / "t.csv", index=False)
    boiling_model.save(tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "There are: 'a', 'b', 'c', 'y'" in command("fit", "t.csv", "--target", "z\x1b", "--out", "model", fails=True)
    assert "overwrite the input" in command("fit", "t.csv", "--target", "y", "--out", "./t.csv", fails=True)
    assert "not a jaxprop model" in command("predict", "t.csv", "t.csv", "--out", "p.csv", fails=True)
    assert "no column 'smiles'" in command("predict", "model", "t.csv", "--out", "p.csv", fails=True)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_help_imports_nothing_heavy(python):
    code = (
        "import sys, jaxprop.cli.commands; print([m for m in ('jax', 'numpy', 'pandas', 'rdkit') if m in sys.modules])"
    )
    assert python(code).strip() == "[]"


def test_sweep(command, tmp_path, numbers):
    numbers.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    command(
        "sweep",
        "t.tsv",
        "--target",
        "y",
        "--model",
        "krr",
        "--grid",
        "alpha=1e-3:1:4",
        "--grid",
        "kernel.lengthscale=0.5,1",
        "--out",
        "out",
    )
    expected = jp.sweep_table(
        numbers, "y", model="krr", grid={"alpha": np.logspace(-3, 0, 4), "kernel.lengthscale": [0.5, 1]}
    )
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/scores.csv")["mae"], expected.score("mae").ravel())
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["scores.csv", "summary.csv"]


def test_compare_ranks_and_escapes(command, tmp_path, numbers):
    target = "<script>alert(1)</script> $\\x$"
    table = numbers.assign(label="<img src=x onerror=alert(1)>", s=0.05, **{"=rival$^$": numbers["y"] + 1}).rename(
        columns={"y": target}
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    inputs = ("--feature", "a", "--feature", "b", "--sigma", "s", "--competitor", "=rival$^$")
    printed = command(
        "compare", "t.csv", "--target", target, *inputs, "--models", "knn,krr", "--thorough", "--out", "out"
    )
    assert "The best model is krr" in printed and "noise floor is an MAE" in printed
    ranking = pd.read_csv(tmp_path / "out/ranking.csv")
    assert ranking["model"].tolist() == ["krr", "knn", "mean", "'=rival$^$"] and set(jp.metrics.PROTOCOL) <= set(
        ranking
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "<script" not in page and "<img src=x" not in page and "&lt;img src=x" in page and 'src="http' not in page
    assert len(pd.read_csv(tmp_path / "out/scores.csv")) == 40


def test_a_report_draws_the_worst_molecules(boiling, tmp_path):
    jp.write_report(
        jp.compare(boiling[::7], "boiling_point_K", models=["lasso"], split="scaffold"), tmp_path / "report.html"
    )
    page = (tmp_path / "report.html").read_text()
    assert page.count("image/svg+xml") == 10 and "unseen scaffolds" in page


def test_screen(command, tmp_path, salts, salt_model):
    salt_model.save(tmp_path / "model")
    (tmp_path / "cations.txt").write_text("\n".join(salts["cation"].unique()))
    salts[["anion", "T"]].to_csv(tmp_path / "anions.csv", index=False)
    command(
        "screen",
        "model",
        "--cations",
        "cations.txt",
        "--anions",
        "anions.csv",
        "--temperature",
        300,
        "--below",
        0.1,
        "--out",
        "out.csv",
    )
    ranked = pd.read_csv(tmp_path / "out.csv")
    assert len(ranked) == 24 and ranked["probability"].is_monotonic_decreasing


LONG_SWEEP = ("sweep", "t.csv", "--target", "y", "--model", "svr", "--repeats", "8")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_sweep_resumes_to_the_same_result(command, tmp_path, numbers, stop):
    numbers.to_csv(tmp_path / "t.csv", index=False)

    def chunks():
        return list(tmp_path.glob("out/.jaxprop-checkpoint/*/[0-9]*.npz"))

    call = [sys.executable, "-m", "jaxprop", *LONG_SWEEP, "--out", "out"]
    with subprocess.Popen(call, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as child:
        while not chunks():
            assert child.poll() is None
            time.sleep(0.002)
        child.send_signal(stop)
        assert "Traceback" not in child.communicate()[1] and child.returncode
    assert not (tmp_path / "out/scores.csv").exists()
    # A mark in a finished chunk shows that it is read, and not computed again.
    kept = dict(np.load(chunks()[0]))
    np.savez(chunks()[0], **kept | {"status": np.full_like(kept["status"], jp.Status.JITTER)})
    command(*LONG_SWEEP, "--out", "out")
    resumed = pd.read_csv(tmp_path / "out/scores.csv")
    assert (resumed["status"] == "jitter").sum() == kept["status"].size and not chunks()
    whole = jp.sweep_table(numbers, "y", model="svr", cv=jp.splits.KFold(5, 8))
    np.testing.assert_allclose(resumed["mae"], whole.score("mae").ravel(), rtol=1e-9)


def test_commands_run_on_a_scheduler(command, tmp_path, numbers):
    numbers.to_csv(tmp_path / "t.csv", index=False)
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        for job in (("sweep", "--model"), ("compare", "--models")):
            done = cluster.scheduler.n_tasks
            command(
                job[0],
                "t.csv",
                "--target",
                "y",
                job[1],
                "krr",
                "--out",
                job[0],
                "--scheduler",
                cluster.scheduler_address,
            )
            assert cluster.scheduler.n_tasks > done
    here = (
        jp.sweep_table(numbers, "y", model="krr").score("mae").ravel(),
        jp.compare(numbers, "y", models="krr").scores()["mae"],
    )
    for folder, expected in zip(("sweep", "compare"), here, strict=True):
        np.testing.assert_allclose(pd.read_csv(tmp_path / folder / "scores.csv")["mae"], expected, rtol=1e-6)
