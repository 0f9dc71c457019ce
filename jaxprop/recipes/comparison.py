"""The small-data protocol on a table: every model on the same splits, and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxprop import metrics
from jaxprop.errors import require
from jaxprop.io.cells import NumberReader
from jaxprop.io.tables import column
from jaxprop.models.host import Formula
from jaxprop.models.linear import MeanBaseline
from jaxprop.numerics.parameters import as_names, replace
from jaxprop.recipes.applicability import domain_inputs
from jaxprop.recipes.catalogue import SEVEN, Candidate, candidate, check_name, covered
from jaxprop.recipes.design import Design
from jaxprop.recipes.training import Training, prepare
from jaxprop.uncertainty.domain import FEW_INPUTS, fit_domain
from jaxprop.validation.diagnostics import Curves, Scrambling, interpolate, learning_curve, scramble
from jaxprop.validation.grid import configure
from jaxprop.validation.protocols import Evaluation, Protocol, evaluate
from jaxprop.validation.ranking import differences, rank

BASELINE = "mean"


@dataclass(repr=False)
class Comparison:
    """What `compare` found.

    Attributes:
        ranking: A row for each model, best first.
        differences: A row for each pair of models.
        noise_floor: The irreducible error, if the rows have standard errors.
        domain: The best model's test predictions, with each one's distance to its training rows.
        limit: The distance at which the domain ends.
    """

    training: Training
    protocol: Protocol
    evaluations: dict[str, Evaluation]
    ranking: pd.DataFrame
    differences: pd.DataFrame
    noise_floor: dict[str, float] | None
    domain: pd.DataFrame
    limit: float
    scrambling: Scrambling | None = None
    learning: pd.DataFrame | None = None
    curves: dict[str, list[Curves]] = field(default_factory=dict)

    @property
    def best(self) -> str:
        return str(self.ranking["model"].iloc[0])

    def scores(self) -> pd.DataFrame:
        """A row for each model and outer split."""
        return pd.concat(
            {name: found.scores for name, found in self.evaluations.items()}, names=["model", "split"]
        ).reset_index()

    def _against_best(self, other: str) -> str:
        pairs = self.differences
        row = pairs[pairs["first"].isin([self.best, other]) & pairs["second"].isin([self.best, other])].iloc[0]
        if not row["verdict"].endswith("better"):
            return str(row["verdict"])
        return "real" if row[row["verdict"].split()[0]] == self.best else "reversed"

    def verdict(self) -> list[str]:
        """The conclusions, in plain sentences."""
        best, rivals = self.ranking.iloc[0], [name for name in self.ranking["model"][1:] if name != BASELINE]
        lines = [f"The best model is {self.best}, by its mean rank over the metrics."]
        words = {
            "real": "Its lead over {} is real.",
            "equivalent": "It is practically equivalent to {}: the difference is within 5%.",
            "undecided": "These data can't tell it from {}.",
            "reversed": "Its MAE is nevertheless higher than that of {}.",
        }
        for outcome, sentence in words.items():
            if names := [name for name in rivals if self._against_best(name) == outcome]:
                lines.append(sentence.format(", ".join(names)))
        if self.best == BASELINE or self._against_best(BASELINE) != "real":
            lines.append("No model is clearly better than predicting the mean.")
        relative = f", or {best['mape']:.1f}%" if self.training.y.min() > 0 else ""
        lines.append(
            f"For unseen {self.training.unit}, expect a mean absolute error of {best['mae']:.4g}{relative}, "
            f"and an RMSE of {best['rmse']:.4g}."
        )
        if floor := self.noise_floor:
            outcome = "below it: a success" if best["mape"] < floor["relative_sigma"] else "not below it"
            lines.append(
                f"The noise floor is an MAE of {floor['mae']:.4g}. The mean relative standard error is "
                f"{floor['relative_sigma']:.1f}%, and the model's MAPE is {outcome}."
            )
        else:
            lines.append("The noise floor is unknown, as the rows have no standard errors.")
        for name, found in self.evaluations.items():
            if found.landscape and (edges := found.landscape.edges(self.protocol.metric)):
                lines.append(f"For {name}, the best {' and '.join(edges)} lies on the edge of its grid.")
        return lines

    def __repr__(self) -> str:
        return "\n".join(self.verdict())


def _competitor(name: str, source: Any, training: Training) -> Candidate:
    """A column of predictions, or a function of the cleaned inputs, as a model that learns nothing."""
    if callable(source):
        values = np.asarray(source(training.frame), float)
    else:
        values = NumberReader(training.table).read(column(training.table, source)).values[training.positions]
    missing = training.labels[~np.isfinite(values)]
    require(not len(missing), f"The competitor '{name}' has no number in row {', '.join(map(str, missing[:12]))}.")
    return Candidate(name, Formula(np.ravel), None, values)


def _candidates(training: Training, models: dict[str, Any], competitors: Any) -> dict[str, Candidate]:
    found = {name: candidate(model, training) for name, model in models.items()}
    sources = competitors if isinstance(competitors, Mapping) else {name: name for name in as_names(competitors)}
    require(not {*found, BASELINE} & set(sources), "A competitor can't have the name of a model.")
    found |= {name: _competitor(name, source, training) for name, source in sources.items()}
    return found | {BASELINE: Candidate(BASELINE, MeanBaseline(), None, np.zeros(len(training.y)))}


def _distances(training: Training, evaluation: Evaluation) -> tuple[pd.DataFrame, float]:
    X = domain_inputs(Design.of(training.inputs), training.frame)
    domain = fit_domain(X, training.y, sigma=training.sigma, log=training.log)
    scaled, table = np.asarray(domain.scaling.inputs(X)), evaluation.predictions.query("split < 25")
    distance = np.empty(len(table))
    for split, places in table.groupby("split").indices.items():
        own = replace(domain, rows=scaled[evaluation.outer.train[split] > 0])
        distance[places] = own.nearest(scaled[table["row"].to_numpy()[places]])
    return table.assign(distance=distance, in_domain=distance <= domain.limit), domain.limit


def _look_closer(result: Comparison, candidates: dict[str, Candidate]) -> None:
    training, tuned = result.training, {}
    for name, found in candidates.items():
        if name != BASELINE and not isinstance(found.model, Formula):
            landscape = result.evaluations[name].landscape
            tuned[name] = configure(found.model, landscape.best(result.protocol.metric) if landscape else {})
    if best := next((name for name in result.ranking["model"] if name in tuned), None):
        shared: dict[str, Any] = {
            "sigma": training.sigma,
            "groups": training.groups,
            "seed": result.protocol.seed,
            "progress": False,
        }
        result.scrambling = scramble(tuned[best], candidates[best].X, training.y, **shared)
        result.learning = learning_curve(tuned[best], candidates[best].X, training.y, **shared).assign(model=best)
    inputs = training.inputs
    if not inputs.components and not inputs.temperature and len(inputs.numeric) <= FEW_INPUTS:
        for name, model in tuned.items():
            fitted = model.fit(candidates[name].X, training.y, sigma=training.sigma)
            result.curves[name] = [interpolate(fitted, candidates[name].X, along) for along in inputs.numeric]


def compare(
    table: Any,
    target: str,
    *,
    models: Any = None,
    competitors: Any = (),
    protocol: Protocol | str = "nested",
    thorough: bool = False,
    options: dict[str, Any] | None = None,
    **inputs: Any,
) -> Comparison:
    """Evaluate models on the same splits of a table, beside a mean baseline.

    Args:
        table: A DataFrame, or a file's path.
        target: The column to predict.
        models: Names, or a mapping from labels to names or models. By default the protocol's seven, and
            `auto` if there are molecules.
        competitors: Columns of predictions, or a mapping from labels to columns or functions of the inputs.
        protocol: A `Protocol`, or its name.
        thorough: Whether to add y-scrambling, a learning curve and interpolation curves.
        options: Those of `sweep`, such as `executor` and `checkpoint`.
        **inputs: As for `fit`.
    """
    protocol = Protocol(protocol) if isinstance(protocol, str) else protocol
    named = (
        dict(models)
        if isinstance(models, Mapping)
        else {check_name(name): check_name(name) for name in as_names(models)}
    )
    training = covered(prepare(table, target, **inputs), [model for model in named.values() if isinstance(model, str)])
    named = named or {name: name for name in ("auto",) * bool(training.inputs.components) + SEVEN}
    candidates = _candidates(training, named, competitors)
    shared = {"protocol": protocol, "sigma": training.sigma, "groups": training.groups, **(options or {})}
    evaluations = {name: evaluate(found.model, found.X, training.y, **shared) for name, found in candidates.items()}
    ranking = rank(evaluations)
    floor = None if training.sigma is None else metrics.irreducible_error(training.y, training.sigma)
    domain = _distances(training, evaluations[ranking["model"].iloc[0]])
    result = Comparison(
        training, protocol, evaluations, ranking, differences(evaluations, protocol.metric), floor, *domain
    )
    if thorough:
        _look_closer(result, candidates)
    return result
