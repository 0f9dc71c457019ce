"""The sweep engine: every setting of a grid on every split."""

import logging
from functools import partial
from typing import Any

import numpy as np

from jaxprop import metrics
from jaxprop.errors import require
from jaxprop.files import PathLike
from jaxprop.models.adapter import Sklearn
from jaxprop.models.base import Model
from jaxprop.models.data import Data
from jaxprop.numerics.batching import host_memory_bytes
from jaxprop.numerics.status import Status
from jaxprop.validation.checkpoint import Checkpoint
from jaxprop.validation.execution import choose_executor, default_budget, local_workers, run_all
from jaxprop.validation.grid import Grid, GridLike, families
from jaxprop.validation.plan import Chunk, Planner, is_slow
from jaxprop.validation.results import Scored, SweepResult
from jaxprop.validation.splits import Splits, as_splits, widest


def as_model(model: Any) -> Model:
    """A jaxprop model, from one or from a scikit-learn regressor."""
    require(isinstance(model, Model) or hasattr(model, "get_params"), f"Expected a model, not {model!r}.")
    return model if isinstance(model, Model) else Sklearn(model)


def sweep(
    model: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    grid: GridLike = None,
    sigma: Any = None,
    groups: Any = None,
    **options: Any,
) -> SweepResult:
    """Fit a model at every setting of a grid on every split, on all cores or on the GPU.

    Args:
        model: A jaxprop model or a scikit-learn regressor.
        X: The inputs.
        y: The target.
        cv: A number of folds, jaxprop splits, a scikit-learn splitter, or (train, test) index pairs.
        grid: Lists of values by parameter path, or a list of settings. A GP does not learn what is set here.
        sigma: Each row's standard error.
        groups: Labels of the rows to keep together.
        **options: See `run_sweep`.
    """
    model, data = as_model(model).bind(X, y, sigma, None, groups)
    return run_sweep(model, data, as_splits(cv, data.X, data.y, groups), Grid.of(grid), **options)


def _finish(keep: bool, job: tuple[Chunk, Scored]) -> dict[str, np.ndarray]:
    """A chunk's predictions, or only their scores."""
    chunk, scored = job
    loc, scale, status = chunk.run()
    if (failed := status == Status.FAILED).any():
        loc = np.where(failed[..., None], np.nan, loc)
    arrays = {"status": status.astype(np.int8)}
    if keep:
        return arrays | {"loc": loc} | ({} if scale is None else {"scale": scale})
    names = metrics.POINT + (() if scale is None else metrics.DISTRIBUTION)
    return arrays | {
        f"{part} {name}": scored.score(name, part, loc, scale) for part in scored.columns for name in names
    }


def run_sweep(
    model: Model,
    data: Data,
    splits: Splits,
    grid: Grid,
    *,
    seed: int = 0,
    route: str = "auto",
    memory: float | None = None,
    keep_predictions: bool | None = None,
    progress: bool | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> SweepResult:
    """`sweep` for data that is already checked.

    Args:
        seed: The source of the randomness inside fits.
        route: `"refit"`, `"path"` or `"held-out"`; by default the cheapest that is exact.
        memory: Bytes of scratch space: 1 GiB by default, or 40% of a GPU. It does not change the numbers.
        keep_predictions: By default they are kept if they fit in a 32nd of the machine's memory.
        progress: Whether to draw a bar; by default, on a terminal or in a notebook.
        executor: A Dask client or `concurrent.futures` executor to run the chunks on.
        checkpoint: A folder that keeps finished chunks. The same sweep resumes from it; any other ignores it.
    """
    budget, model = memory or default_budget(), model.suited_to(widest(splits.train))
    groups = families(model, grid)
    outputs = {
        (family.model.probabilistic, family.model.probabilistic and family.model.log_target) for family in groups
    }
    require(len(outputs) == 1, "The settings of one grid must all predict the same kind of distribution.")
    scored = Scored.of(
        splits, data.y, groups[0].model.log_target, 256 if is_slow(model, splits, data.X.shape[1]) else 1
    )
    if keep_predictions is None:
        size = 8 * scored.rows.size * len(grid.settings) * (1 + model.probabilistic)
        keep_predictions = size <= host_memory_bytes() / 32
    planner = Planner(data, splits, scored.rows, seed, budget / local_workers())
    plans = [planner.chunks(family, route) for family in groups]
    chunks = [chunk for planned, _ in plans for chunk in planned]
    arrays: dict[str, np.ndarray] = {}

    def store(chunk: Chunk, found: dict[str, np.ndarray]) -> None:
        for name, values in found.items():
            if name not in arrays:
                arrays[name] = np.empty((len(splits), len(grid.settings), *values.shape[2:]), values.dtype)
            arrays[name][chunk.where, chunk.members] = values

    saved, pending = None, list(range(len(chunks)))
    if checkpoint is not None:
        programs = [planned[0].program() for planned, _ in plans]
        numbers = [chunk.numbers() for chunk in chunks]
        saved = Checkpoint(checkpoint, (data, splits, seed, keep_predictions, numbers, programs))
        pending = []
        for index, chunk in enumerate(chunks):
            if (kept := saved.read(index)) is None:
                pending.append(index)
            else:
                store(chunk, kept)

    if executor is None:
        executor = choose_executor(model, max(work for _, work in plans), len(pending), budget)
    jobs = [(chunks[index], scored.only(chunks[index].where)) for index in pending]
    for position, found in run_all(partial(_finish, keep_predictions), jobs, executor, progress):
        store(jobs[position][0], found)
        if saved:
            saved.write(pending[position], found)

    if failures := int(np.sum(arrays["status"] == Status.FAILED)):
        logging.getLogger("jaxprop").warning("%d of %d fits failed, and score NaN.", failures, arrays["status"].size)
    return SweepResult(grid, splits, ", ".join(sorted({chunk.route for chunk in chunks})), scored, arrays)
