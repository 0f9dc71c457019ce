"""The commands. Each reads its options, calls the library, and writes what comes back."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import jaxprop as jp
from jaxprop.cli import options as opt
from jaxprop.cli.output import check_outputs, say, sweep_options
from jaxprop.errors import require
from jaxprop.files import atomic

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"jaxprop {jp.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Predict chemical properties from small data sets, with error bars that hold."""


def _load(path: Path) -> Any:
    model = jp.load(path)
    require(hasattr(model, "inputs"), f"{path} holds a {type(model).__name__}, not a model of a table.")
    return model


@app.command()
@opt.with_inputs
def fit(
    table: opt.Table,
    target: opt.Target,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    model: opt.ModelName = "auto",
    seed: opt.Seed = 0,
    **inputs: Any,
) -> None:
    """Fit a model, and say what error to expect."""
    check_outputs([out], [table])
    fitted = jp.fit(table, target, model=model, seed=seed, **inputs)
    fitted.save(out)
    say(*fitted.summary.lines(), f"Saved {out}")


@app.command()
def predict(
    model: opt.ModelFile,
    table: opt.Table,
    out: opt.OutTable,
    explain: Annotated[bool, Option("--explain", help="Add the nearest training rows and each term's share.")] = False,
    sheet: opt.Sheet = None,
) -> None:
    """Predict every row, with a 90% interval."""
    from jaxprop.io.tables import read_chunks

    check_outputs([out], [model, table])
    fitted, counts = _load(model), {"rows": 0, "with no value": 0, "outside the domain": 0}

    def chunks() -> Iterator[Any]:
        for chunk in read_chunks(table, fitted.inputs.columns, sheet):
            found = fitted.predict(chunk, explain=explain)
            empty = found["prediction"].isna()
            for name, count in zip(
                counts, (len(found), empty.sum(), (~empty & ~found["in_domain"]).sum()), strict=True
            ):
                counts[name] += int(count)
            yield found

    jp.write_table(chunks(), out)
    say(f"Wrote {out}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()) + ".")


@app.command()
@opt.with_inputs
def sweep(
    table: opt.Table,
    target: opt.Target,
    out: opt.Folder,
    model: opt.ModelName = "auto",
    grid: Annotated[
        list[str] | None, Option(metavar="PATH=VALUES", help="Such as alpha=0.1,1 or alpha=1e-6:1:20; repeatable.")
    ] = None,
    folds: Annotated[int, Option(min=2)] = 5,
    repeats: Annotated[int, Option(min=1, max=100_000, help="Repeats of the folds.")] = 1,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    **inputs: Any,
) -> None:
    """Cross-validate a model over a grid of settings."""
    from jaxprop.recipes.fitting import describe_setting

    check_outputs([out / "scores.csv", out / "summary.csv"], [table])
    cv, values = jp.splits.KFold(folds, repeats, seed), opt.parse_assignments(grid)
    with sweep_options(out, scheduler) as options:
        result = jp.sweep_table(
            table, target, model=model, cv=cv, grid=values, options=options | {"seed": seed}, **inputs
        )
        summary, best = result.summary(), result.best_index()
        jp.write_table(result.to_frame(), out / "scores.csv")
        jp.write_table(summary.sort_values("mae"), out / "summary.csv")
    say(
        f"{len(result.splits):,} splits × {len(summary):,} settings, by the {result.route} route; "
        f"{summary['failed'].sum()} fits failed."
    )
    say(f"Mean held-out MAE {summary['mae'][best]:.4g}, RMSE {summary['rmse'][best]:.4g}.")
    if len(summary) > 1:
        say(f"That is for the best setting, so it is optimistic: {describe_setting(result.best())}")
    if edges := result.edges():
        say(f"The best {' and '.join(edges)} lies on the edge of its grid.")
    say(f"Wrote scores.csv and summary.csv in {out}")


@app.command()
@opt.with_inputs
def compare(
    table: opt.Table,
    target: opt.Target,
    out: opt.Folder,
    models: Annotated[
        str | None, Option(metavar="A,B,...", help="By default the protocol's seven, and auto for molecules.")
    ] = None,
    competitor: Annotated[
        list[str] | None, Option(metavar="COL", help="A column of rival predictions; repeatable.")
    ] = None,
    protocol: Annotated[str, Option(metavar="NAME", help="nested, kfs or ss.")] = "nested",
    repeats: Annotated[
        int | None, Option(min=1, max=100_000, help="Repeats of five folds, or shuffles for kfs and ss.")
    ] = None,
    selection: Annotated[str, Option(metavar="NAME", help="nested, or pooled as in the paper.")] = "nested",
    thorough: Annotated[
        bool, Option("--thorough", help="Add y-scrambling, learning and interpolation curves.")
    ] = False,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    **inputs: Any,
) -> None:
    """Rank models on the same splits, and write a report."""
    check_outputs([out / name for name in ("report.html", "scores.csv", "ranking.csv")], [table])
    plan, names = (
        jp.Protocol(protocol, repeats, selection=selection, seed=seed),
        [name for name in (models or "").split(",") if name],
    )
    with sweep_options(out, scheduler) as options:
        result = jp.compare(
            table,
            target,
            models=names,
            competitors=competitor,
            protocol=plan,
            thorough=thorough,
            options=options,
            **inputs,
        )
        jp.write_report(result, out / "report.html", source=table)
        jp.write_table(result.scores(), out / "scores.csv")
        jp.write_table(result.ranking, out / "ranking.csv")
    shown = result.ranking[["model", "mean_rank", "mae", "rmse", "mape", "r2"]]
    say(
        shown.to_string(index=False, float_format="{:.4g}".format),
        "",
        *result.verdict(),
        f"Wrote report.html, scores.csv and ranking.csv in {out}",
    )


@app.command()
def screen(
    model: opt.ModelFile,
    cations: Annotated[
        Path, Option(metavar="TABLE", help="A list of SMILES, or a table with a smiles or cation column.")
    ],
    anions: Annotated[Path, Option(metavar="TABLE", help="The same for the anions.")],
    out: opt.OutTable,
    temperature: Annotated[float | None, Option(help="In kelvin.")] = None,
    pressure: Annotated[float | None, Option(help="In the training table's unit.")] = None,
    feature: Annotated[
        list[str] | None, Option(metavar="COL=VALUE", help="Any other numeric input; repeatable.")
    ] = None,
    below: Annotated[float | None, Option(help="Rank by the probability of a value below this.")] = None,
    above: Annotated[float | None, Option(help="Rank by the probability of a value above this.")] = None,
    highest: Annotated[bool, Option("--highest", help="Put the highest prediction first, not the lowest.")] = False,
    top: Annotated[int | None, Option(min=1, help="Keep only so many pairs.")] = None,
) -> None:
    """Rank every pair of a cation and an anion."""
    from jaxprop.recipes.screening import read_ion_list

    check_outputs([out], [model, cations, anions])
    ranked = jp.screen(
        _load(model), read_ion_list(cations, "cation"), read_ion_list(anions, "anion"),
        temperature=temperature, pressure=pressure, below=below, above=above, highest=highest, top=top,
        features={name: values[0] for name, values in opt.parse_assignments(feature).items()},
    )  # fmt: skip
    jp.write_table(ranked, out)
    say(ranked.drop(columns="note").head(5).to_string(index=False, float_format="{:.4g}".format))
    say(
        f"Wrote {out}: {ranked['prediction'].count():,} pairs, and {ranked['prediction'].isna().sum()} rows "
        "with no value."
    )


@app.command()
def example(
    out: Annotated[Path, Option(metavar="TABLE", help="Where to write it.")] = Path("boiling_points.csv"),
) -> None:
    """Write the example table of boiling points."""
    source = jp.datasets.example_path()
    require(
        not out.exists() or out.read_bytes() == source.read_bytes(), f"{out} already exists, and holds something else."
    )
    with atomic(out) as scratch:
        shutil.copyfile(source, scratch)
    say(f"Wrote {out}. Source: {jp.datasets.load('example').citation}")
