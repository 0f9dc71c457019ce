"""Ranking every pair of a cation and an anion."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from jaxprop.errors import require
from jaxprop.files import PathLike
from jaxprop.io.cells import is_blank
from jaxprop.io.tables import column, matching_columns, read_table
from jaxprop.numerics.batching import even_size
from jaxprop.recipes.inputs import Inputs
from jaxprop.recipes.table_model import TableModel

MAX_PAIRS_KEPT = 2_000_000
_CHUNK = 8192


def read_ion_list(path: PathLike, side: str) -> list[Any]:
    """The SMILES of a file: its column named `smiles`, or after the side; or a bare list."""
    from jaxprop.chem.molecules import parse

    table = read_table(path, ("smiles", side))
    name = next((name for name in ("smiles", side) if matching_columns(table, name)), None)
    if name is None:
        require(table.shape[1] == 1, f"{path} needs a column named 'smiles' or '{side}'.")
        name = table.columns[0]
    # In a bare list, what looked like a header is the first ion.
    return [name] * bool(parse(name).smiles) + [cell for cell in column(table, name) if not is_blank(cell)]


def _read_ions(cells: Iterable[Any], sign: int, side: str, inputs: Inputs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The distinct ions of a list, and the entries that are not such ions."""
    from jaxprop.chem.molecules import charge, parse

    rows = []
    for cell in [cells] if isinstance(cells, str) else cells:
        smiles, problem = parse(cell, inputs.merge_resonance)
        wrong = smiles and charge(smiles) * sign <= 0
        rows.append((cell, smiles, f"the {side} has a charge of {charge(smiles):+d}" if wrong else problem))
    table = pd.DataFrame(rows, columns=[side, "smiles", "note"], dtype=object)
    good = table["note"] == ""
    require(good.any(), f"There is no usable {side}" + (f": {table['note'].iloc[0]}." if len(table) else "."))
    return table[good].drop_duplicates("smiles"), table.loc[~good, [side, "note"]]


def _sides(model: TableModel) -> tuple[str, str]:
    require(
        len(model.inputs.components) == 2 and model.cation,
        "Screening needs a model that was fitted to cations and anions.",
    )
    return model.cation, next(name for name in model.inputs.components if name != model.cation)  # type: ignore[return-value]


def screen(
    model: TableModel,
    cations: Iterable[Any],
    anions: Iterable[Any],
    *,
    temperature: float | None = None,
    pressure: float | None = None,
    features: dict[str, float] | None = None,
    below: float | None = None,
    above: float | None = None,
    highest: bool = False,
    top: int | None = None,
) -> pd.DataFrame:
    """Predict every pair at one state, and return them best first. Unusable ions come last, with a note.

    Args:
        model: What `fit` returned for a table of salts.
        cations: SMILES.
        anions: SMILES.
        temperature: In kelvin, if the model takes one.
        pressure: In the training table's unit, if the model takes one.
        features: The value of each other numeric input.
        below: With this or `above`, pairs are ranked by the probability that a measurement meets the limits.
        above: The lower limit.
        highest: Without limits, whether the highest prediction is best, and not the lowest.
        top: How many pairs to keep. Memory then does not grow with the number of pairs.
    """
    inputs, (cation, anion) = model.inputs, _sides(model)
    state = dict(features or {})
    for role, name, value in (
        ("temperature", inputs.temperature, temperature),
        ("pressure", inputs.pressure, pressure),
    ):
        require((name is None) == (value is None), f"The model {'needs a' if name else 'was fitted without a'} {role}.")
        state |= {name: value} if name else {}  # type: ignore[dict-item]
    require(
        set(state) == set(inputs.numeric),
        f"The model needs a value for each of these, and no others: {', '.join(inputs.numeric)}.",
    )
    require(np.isfinite(list(state.values())).all(), "The state must be finite.")
    require(temperature is None or temperature > 0, "The temperature must be in kelvin, above zero.")
    require(top is None or top > 0, "top must be at least 1.")
    require(below is None or above is None or above < below, "No value is both below and above these limits.")
    plus, bad_plus = _read_ions(cations, 1, "cation", inputs)
    minus, bad_minus = _read_ions(anions, -1, "anion", inputs)
    pairs = len(plus) * len(minus)
    require((top or pairs) <= MAX_PAIRS_KEPT, f"{pairs:,} pairs are too many to keep. Ask for the top few.")
    limited = below is not None or above is not None
    keys, ascending = (
        ["probability"] * limited + ["prediction"],
        [False] * limited + [not (highest or (above is not None and below is None))],
    )
    kept: list[pd.DataFrame] = []
    step = even_size(pairs, _CHUNK)
    for start in range(0, pairs, step):
        first, second = np.divmod(np.arange(start, min(start + step, pairs)), len(minus))
        frame = pd.DataFrame(
            {cation: plus["smiles"].to_numpy()[first], anion: minus["smiles"].to_numpy()[second], **state}
        )
        found, predicted = model.assess(frame)
        found.insert(0, "anion", minus["anion"].to_numpy()[second])
        found.insert(0, "cation", plus["cation"].to_numpy()[first])
        if limited:
            chance = (1 if below is None else predicted.cdf(below)) - (0 if above is None else predicted.cdf(above))
            found.insert(6, "probability", chance)
        kept.append(found)
        if top or start + step >= pairs:
            kept = [pd.concat(kept).sort_values(keys, ascending=ascending, kind="stable")[:top]]
    unusable = [bad.assign(in_domain=False) for bad in (bad_plus, bad_minus) if len(bad)]
    return pd.concat(kept + unusable, ignore_index=True)
