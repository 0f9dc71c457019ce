"""Choosing a sweep's route, and cutting it into chunks that fit in memory."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from jaxprop.errors import require
from jaxprop.kernels.base import Kernel
from jaxprop.models.base import Forecast, Model, Work, cholesky_work
from jaxprop.models.data import Data
from jaxprop.numerics.batching import even_size, on_cpu, require_memory
from jaxprop.numerics.precision import eager
from jaxprop.numerics.status import Status
from jaxprop.validation import routes
from jaxprop.validation.grid import Family
from jaxprop.validation.splits import Splits, padded_rows, widest

# Long enough to hide the cost of a call, and short enough to share the work evenly among cores.
_CHUNK_MICROSECONDS = 6e4
# Not the memory budget, so that the route, and with it the rounding, does not depend on that.
_INVERSE_BYTES = 5e8
_PURE: dict[str, Any] = {"refit": routes.refit, "path": routes.refit, "held-out": routes.held_out}
_COMPILED = {name: eager(function) for name, function in _PURE.items()}


class Chunk(NamedTuple):
    """Some splits and settings, with all that a worker on any machine needs to fit them.

    Attributes:
        arguments: The route's arguments between the data and the splits.
        splits: The route's arrays for each split. They may end in repeats that fill the chunk out.
        where: Which splits of the sweep these are.
        members: Which settings of the grid these are.
    """

    route: str
    model: Model
    data: Data
    arguments: tuple
    splits: tuple
    where: slice
    members: np.ndarray

    def run(self) -> Forecast:
        """Predictions as splits × settings × rows."""
        if self.model.traceable:
            result = _COMPILED[self.route](self.model, self.data, *self.arguments, self.splits)
        else:
            result = routes.on_host(self.model, self.data, self.splits)
        count, width = self.where.stop - self.where.start, result.loc.shape[-1]

        def trim(part: Any, *last: int) -> Any:
            return None if part is None else part[:count].reshape(count, -1, *last)[:, : len(self.members)]

        loc, status = trim(result.loc, width), trim(result.status)
        return Forecast(loc, trim(result.scale, width), np.where(np.isfinite(loc).all(axis=-1), status, Status.FAILED))

    def numbers(self) -> tuple:
        """The values that tell this chunk from another of the same program and data."""
        return (jax.tree.leaves(eqx.filter((self.model, self.arguments), eqx.is_array)), self.where, self.members)

    def program(self) -> str:
        """A digest of the code that will run, which changes when a user's kernel or mean does."""
        if not self.model.traceable:
            import cloudpickle

            # An importable class is pickled by name alone, so kernels are traced as well.
            parts = jax.tree.leaves(self.model, is_leaf=lambda node: isinstance(node, Kernel))
            traced = [
                _lowered(part.matrix, self.data.X[:2], self.data.X[:2]) for part in parts if isinstance(part, Kernel)
            ]
            return hashlib.sha256(cloudpickle.dumps((self.model, traced))).hexdigest()
        text = _lowered(_PURE[self.route], self.model, self.data, *self.arguments, self.splits)
        return hashlib.sha256(text.encode()).hexdigest()


def _lowered(function: Any, *arguments: Any) -> str:
    compiled: Any = eqx.filter_jit(lambda *inputs: function(*inputs))
    with jax.enable_x64(True):
        return compiled.lower(*arguments).as_text()


def filled(start: int, size: int, total: int) -> np.ndarray:
    """`size` indices from `start`, repeating the last one past the end, so that chunks share a shape."""
    return np.minimum(np.arange(start, start + size), total - 1)


def split_seeds(seed: int, count: int) -> np.ndarray:
    """A seed for each split, whatever chunk it lands in."""
    return np.random.SeedSequence(seed).generate_state(count)


def is_slow(model: Model, splits: Splits, features: int) -> bool:
    """Whether a model is worth padding, so that sweeps of similar size share its slow compilation."""
    return model.traceable and model.work(widest(splits.train), features).microseconds > 5e3


def training_width(model: Model, splits: Splits, features: int) -> int:
    width = widest(splits.train)
    return model.padded_size(width) if is_slow(model, splits, features) else width


def to_draw_from(model: Model, splits: Splits, data: Data) -> Data:
    """The data that splits take rows of. A slow model's is padded, which costs its fits nothing."""
    rows = len(data.y)
    return (
        data.padded(1 << (rows - 1).bit_length()) if rows < 4096 and is_slow(model, splits, data.X.shape[1]) else data
    )


def _as_paths(family: Family) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray] | None:
    """The other parameters' values, the path's, and the settings' places, if each has the same path."""
    name = family.model.path_parameter
    if name not in family.values or family.values[name].ndim != 1:
        return None
    others = {path: values for path, values in family.values.items() if path != name}
    count = len(family.members)
    keys = np.hstack([np.zeros((count, 1)), *(values.reshape(count, -1) for values in others.values())])
    group = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    if len(set(np.bincount(group))) > 1:
        return None
    order = np.argsort(group, kind="stable").reshape(group.max() + 1, -1)
    path = family.values[name][order]
    if np.any(path != path[0]):
        return None
    return {key: values[order[:, 0]] for key, values in others.items()}, path[0], family.members[order]


@dataclass
class Planner:
    """Makes the chunks of one sweep.

    Attributes:
        scored: The rows to predict for each split.
        budget: The bytes that one chunk may use.
    """

    data: Data
    splits: Splits
    scored: np.ndarray
    seed: int
    budget: float

    def _shares_system(self, model: Model) -> bool:
        train = self.splits.train
        plain = train.max() == 1 and not any((train.astype(bool) & p).any() for p in self.splits.scored.values())
        if not (plain and model.traceable and model.path_parameter):
            return False
        with jax.enable_x64(True):
            return eqx.filter_eval_shape(lambda m, d: m.shared_system(d), model, self.data) is not None

    def _options(self, family: Family) -> dict[str, Work]:
        """Each exact route's cost for one split and one setting, or one path."""
        model, (rows, features) = family.model, self.data.X.shape
        width = training_width(model, self.splits, features)
        options = {"refit": model.work(width, features)}
        if paths := _as_paths(family):
            options["path"] = model.work(width, features, len(paths[1]))
        whole = cholesky_work(rows)
        if 2 * whole.bytes < max(_INVERSE_BYTES, 2 * options["refit"].bytes) and self._shares_system(model):
            part = cholesky_work(widest(self.splits.train == 0))
            options["held-out"] = Work(part.microseconds + 4 * whole.microseconds / len(self.splits), part.bytes)
        return options

    def chunks(self, family: Family, route: str) -> tuple[list[Chunk], Work]:
        """The chunks of some settings, and the cost of one fit on the route that was taken."""
        options, paths = self._options(family), _as_paths(family)
        if route == "auto":
            # A GPU's eigensolver is far slower beside its Cholesky than a CPU's reduction is.
            served = {"path": (len(paths[1]) if paths else 1) / (1 if on_cpu() else 4)}
            route = min(options, key=lambda name: options[name].microseconds / served.get(name, 1))
        require(route in options, f"The '{route}' route is not exact here. These are: {', '.join(options)}.")
        work, model = options[route], family.model
        require_memory(work.bytes, f"One fit of {type(model).__name__}", "Use SparseGaussianProcess, or fewer rows.")
        values, path, members = paths if paths and route == "path" else (family.values, None, family.members[:, None])
        split_count, setting_count = self._sizes(model, route, work, members.shape)
        arrays, extra = self._left_out() if route == "held-out" else (self._training(model), path)
        data = self.data if route == "held-out" else to_draw_from(model, self.splits, self.data)
        chunks = []
        for first in range(0, len(self.splits), split_count):
            index = filled(first, split_count, len(self.splits))
            splits, where = tuple(array[index] for array in arrays), slice(first, int(index[-1]) + 1)
            for start in range(0, len(members), setting_count):
                setting = {name: v[filled(start, setting_count, len(members))] for name, v in values.items()}
                places = members[start : start + setting_count].ravel()
                chunks.append(Chunk(route, model, data, (setting, extra), splits, where, places))
        return chunks, work

    def _sizes(self, model: Model, route: str, work: Work, shape: tuple[int, ...]) -> tuple[int, int]:
        """How many splits and how many settings go in a chunk."""
        if not model.traceable:
            return 1, 1
        # Scoring a chunk's predictions takes a few copies of them.
        output = 48.0 * shape[1] * self.scored.shape[1]
        fits = self.budget / (output + work.bytes)
        if on_cpu():
            patience = _CHUNK_MICROSECONDS * (4 if route == "held-out" else 1)
            fits = min(self.budget / output, patience / work.microseconds)
        devices = jax.local_device_count()
        if route == "held-out":
            # The inverse is shared by splits, so a chunk takes as many of them as it can.
            splits = even_size(len(self.splits), self.budget / output if on_cpu() else fits, devices)
            inverses = self.budget / (2 * cholesky_work(len(self.data.y)).bytes)
            return splits, even_size(shape[0], min(fits / splits, inverses))
        settings = even_size(shape[0], fits)
        return even_size(len(self.splits), fits / settings, devices), settings

    def _training(self, model: Model) -> tuple[np.ndarray, ...]:
        width = training_width(model, self.splits, self.data.X.shape[1])
        return *padded_rows(self.splits.train, width), self.scored, split_seeds(self.seed, len(self.splits))

    def _left_out(self) -> tuple[tuple[np.ndarray, ...], int]:
        out, total = self.splits.train == 0, len(self.data.y)
        rows, real = padded_rows(out, widest(out))
        spare = np.cumsum(~real, axis=1, dtype=np.int32)
        places = np.take_along_axis(np.cumsum(out, axis=1, dtype=np.int32) - 1, self.scored, axis=1)
        return (np.where(real, rows, total - 1 + spare), places, total - real.sum(axis=1)), int(spare.max())
