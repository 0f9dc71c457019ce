"""One model fitted to many splits, and the mean of those fits."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxprop.errors import FitError, require
from jaxprop.models.base import Model, Work, train_eagerly
from jaxprop.models.data import Data
from jaxprop.models.host import HostFitted
from jaxprop.models.wrappers import Wrapper
from jaxprop.numerics.batching import batch_map, even_size, on_cpu
from jaxprop.numerics.parameters import setting
from jaxprop.numerics.precision import Array, eager
from jaxprop.numerics.status import Status
from jaxprop.validation.execution import choose_executor, default_budget, local_workers, run_all
from jaxprop.validation.plan import filled, split_seeds, to_draw_from, training_width
from jaxprop.validation.routes import over_splits
from jaxprop.validation.splits import Bootstrap, Splits, padded_rows, widest
from jaxprop.validation.tuning import inner_folds


class FittedEnsemble(HostFitted):
    """Many fits: one fitted model whose arrays are stacked, or a tuple of them if they are not JAX's."""

    members: Any = eqx.field(repr=False)

    @property
    def allows_missing(self) -> bool:
        return (self.members[0] if isinstance(self.members, tuple) else self.members).allows_missing

    def predict_members(self, X: Any) -> np.ndarray:
        """Rows × members."""
        if isinstance(self.members, tuple):
            X = self.check_inputs(X)
            return np.column_stack([member.predict(X) for member in self.members])
        return self.members.in_chunks(_each_member, self.check_inputs(X))

    def point(self, X: Any) -> Array:
        return self.predict_members(X).mean(axis=1)

    def spread(self, X: Any) -> np.ndarray:
        """The members' standard deviation. It understates the error: `Conformal` gives intervals that cover."""
        return self.predict_members(X).std(axis=1, ddof=1)


@eager
def _each_member(members: Any, X: Array) -> Array:
    arrays, rest = eqx.partition(members, eqx.is_array)
    return batch_map(lambda member: eqx.combine(member, rest).point(X), arrays).T


@eager
def _train_stack(model: Model, data: Data, splits: tuple) -> Any:
    static = []

    def one(data: Data, split: tuple) -> Any:
        arrays, rest = eqx.partition(model.train(data.take(*split[:2]), split[2]), eqx.is_array_like)
        static.append(rest)
        return jax.tree.map(jax.numpy.asarray, arrays)

    return eqx.combine(over_splits(one, data, splits), static[0])


def _train_chunk(model: Model, data: Data, splits: tuple) -> Any:
    if model.traceable:
        return _train_stack(model, data, splits)
    rows, counts, seed = (part[0] for part in splits)
    return train_eagerly(model, data.take(rows, counts), int(seed))


def train_members(model: Model, data: Data, splits: Splits, seed: int, executor: Any = None) -> FittedEnsemble:
    """Fit a model to the training part of every split, as one batch if it is a JAX model."""
    count, features, model = len(splits), data.X.shape[1], model.suited_to(widest(splits.train))
    width = training_width(model, splits, features)
    work, budget = model.work(width, features), default_budget()
    most = 1e5 / work.microseconds if on_cpu() else budget / local_workers() / work.bytes
    size = even_size(count, most, jax.local_device_count()) if model.traceable else 1
    arrays = (*padded_rows(splits.train, width), split_seeds(int(seed), count))
    chunks = [tuple(array[filled(start, size, count)] for array in arrays) for start in range(0, count, size)]
    if executor is None:
        executor = choose_executor(model, work, len(chunks), budget)
    finished = dict(run_all(partial(_train_chunk, model, to_draw_from(model, splits, data)), chunks, executor))
    fits = tuple(finished[index] for index in range(len(chunks)))
    if not model.traceable:
        return FittedEnsemble(fits, status=max(int(fit.status) for fit in fits))
    stack = jax.tree.map(lambda *parts: np.concatenate(parts)[:count] if eqx.is_array(parts[0]) else parts[0], *fits)
    if failures := np.sum(stack.status == Status.FAILED):
        raise FitError(f"{failures} of the {count} fits of {type(model).__name__} broke down.")
    return FittedEnsemble(stack, status=int(stack.status.max()))


class Ensemble(Wrapper):
    """The mean of `members` fits, to `"bootstrap"` resamples or to the training parts of as many `"folds"`."""

    members: int = setting(30)
    resample: str = setting("bootstrap")

    def __check_init__(self) -> None:
        require(self.resample in ("bootstrap", "folds"), "resample is 'bootstrap' or 'folds'.")
        require(self.members >= 2, "An ensemble needs two members.")

    @property
    def probabilistic(self) -> bool:
        return False

    def work(self, rows: int, features: int, path: int = 0) -> Work:
        once = self.model.work(rows, features)
        return Work(self.members * once.microseconds, once.bytes)

    def train(self, data: Data, seed: Any) -> FittedEnsemble:
        if self.resample == "folds":
            return train_members(self.model, data, inner_folds(data, self.members, seed), seed)
        return train_members(self.model, data, Bootstrap(self.members, int(seed)).make(len(data.y), data.groups), seed)
