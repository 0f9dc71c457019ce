"""What a kernel is, and the ways to combine kernels."""

import abc
import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxprop.errors import InputError, listing, require
from jaxprop.numerics.batching import map_rows
from jaxprop.numerics.parameters import Module, Parameter, inline, parameter, parameters, replace, setting
from jaxprop.numerics.precision import Array, as_float, eager

#: What no parameter changes, such as distances, by name. Terms that need the same thing share it.
Prepared = dict[str, Any]


class Kernel(Module):
    """A covariance function. A new one needs its fields and `pair`; the rest is for speed."""

    @abc.abstractmethod
    def pair(self, x: Array, z: Array) -> Array:
        """The covariance of two points."""

    def prepare(self, X: Array, Z: Array) -> Prepared:
        """Whatever `gram` needs that depends on no parameter. It is computed once a fit."""
        return {"rows": (X, Z)}

    def gram(self, prepared: Prepared) -> Array:
        """The matrix of covariances, from what `prepare` returned."""
        X, Z = prepared["rows"]
        return jax.vmap(lambda x: jax.vmap(lambda z: self.pair(x, z))(Z))(X)

    def diagonal(self, X: Array) -> Array:
        """Each row's variance."""
        return jax.vmap(lambda x: self.pair(x, x))(X)

    def scaled_to(self, X: Array, weight: Array) -> Self:
        """A starting point for fitting, with this kernel's lengths read as fractions of the data's spread."""
        return self

    def matrix(self, X: Array, Z: Array) -> Array:
        """The Gram matrix as a pure function, built in chunks if it is large."""
        return map_rows(lambda rows: self.gram(self.prepare(rows, Z)), X, max(64, 2**23 // len(Z)))

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """The Gram matrix between the rows of `X` and those of `Z`, or of `X` itself."""
        kernel = bind_columns(self, getattr(X, "columns", None))
        X = as_rows(X)
        return _matrix(kernel, X, X if Z is None else as_rows(Z))

    def on(self, *columns: int | str | slice | range | Sequence[int | str]) -> "Columns":
        """This kernel on some columns: positions, or a DataFrame's names, or a block such as `morgan`."""
        chosen: list[Any] = []
        for item in columns:
            if isinstance(item, slice):
                require(item.stop is not None and item.stop >= 0, "A slice of columns needs its end.")
                item = range(item.stop)[item]
            chosen.extend([item] if isinstance(item, int | str | np.integer) else item)
        require(chosen, "A kernel needs at least one column.")
        return Columns(self, tuple(c if isinstance(c, str) else int(c) for c in chosen))

    def __add__(self, other: Any) -> "Kernel":
        if not isinstance(other, Kernel):
            return self if other == 0 else self + Constant(other)
        return Sum(_parts(self, Sum) + _parts(other, Sum))

    def __radd__(self, other: Any) -> "Kernel":
        return self + other

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Kernel):
            return Product(_parts(self, Product) + _parts(other, Product))
        return Scaled(self.kernel, self.variance * other) if isinstance(self, Scaled) else Scaled(self, other)

    def __rmul__(self, other: Any) -> "Kernel":
        return self * other

    # NumPy scalars defer to the operators above.
    __array_ufunc__ = None


_matrix = eager(lambda kernel, X, Z: kernel.matrix(X, Z))


def as_rows(X: Any) -> Array:
    """A matrix with a row for each point. A vector is one feature."""
    X = as_float(X)
    return X[:, None] if X.ndim == 1 else X


def spread(X: Array, weight: Array) -> jax.Array:
    """Each column's variance."""
    share = weight / weight.sum()
    return jnp.asarray(share @ (X - share @ X) ** 2)


def _parts(kernel: Kernel, kind: type["_Combination"]) -> tuple[Kernel, ...]:
    return kernel.terms if isinstance(kernel, kind) else (kernel,)


def _merge(first: Prepared, second: Prepared) -> Prepared:
    shared = {key: _merge(first[key], second[key]) for key in first if isinstance(second.get(key), dict)}
    return first | second | shared


class _Combination(Kernel):
    terms: tuple[Kernel, ...] = inline()

    @abc.abstractmethod
    def combine(self, values: Iterable[Array]) -> Array: ...

    def pair(self, x: Array, z: Array) -> Array:
        return self.combine(term.pair(x, z) for term in self.terms)

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return reduce(_merge, (term.prepare(X, Z) for term in self.terms))

    def gram(self, prepared: Prepared) -> Array:
        return self.combine(term.gram(prepared) for term in self.terms)

    def scaled_to(self, X: Array, weight: Array) -> Self:
        return replace(self, terms=tuple(term.scaled_to(X, weight) for term in self.terms))


class Sum(_Combination):
    """`k₀ + k₁ + …`, whose parameters are named by position: `0.lengthscale`."""

    def combine(self, values: Iterable[Array]) -> Array:
        return reduce(operator.add, values)


class Product(_Combination):
    """`k₀ k₁ …`, whose parameters are named by position: `0.lengthscale`."""

    def combine(self, values: Iterable[Array]) -> Array:
        return reduce(operator.mul, values)


class Constant(Kernel):
    """`variance`, for every pair."""

    variance: Parameter = parameter(1.0)

    def pair(self, x: Array, z: Array) -> Array:
        return jnp.asarray(self.variance, x.dtype)


class White(Kernel):
    """`variance` where two points are equal, else zero. Noise between repeats belongs to the GP's `noise`."""

    variance: Parameter = parameter(1.0)

    def pair(self, x: Array, z: Array) -> Array:
        return self.variance * jnp.all(x == z)

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return {"equal": jnp.all(X[:, None] == Z, axis=-1)}

    def gram(self, prepared: Prepared) -> Array:
        return self.variance * prepared["equal"]


class Scaled(Kernel):
    """`variance · k`, which is what `2.0 * kernel` makes."""

    kernel: Kernel = inline()
    variance: Parameter = parameter(1.0)

    def pair(self, x: Array, z: Array) -> Array:
        return self.variance * self.kernel.pair(x, z)

    def prepare(self, X: Array, Z: Array) -> Prepared:
        return self.kernel.prepare(X, Z)

    def gram(self, prepared: Prepared) -> Array:
        return self.variance * self.kernel.gram(prepared)

    def scaled_to(self, X: Array, weight: Array) -> Self:
        kernel = self.kernel.scaled_to(X, weight)
        return replace(self, kernel=kernel, variance=self.variance / typical_variance(kernel, X, weight))


def typical_variance(kernel: Kernel, X: Array, weight: Array) -> jax.Array:
    """The mean of a kernel's diagonal, or one if that is zero."""
    mean = weight @ kernel.diagonal(X) / weight.sum()
    return jnp.where(mean > 0, mean, 1)


class Mapped(Kernel):
    """`k(f(x), f(z))`. A subclass gives `transform`, which acts along the last axis."""

    kernel: Kernel = inline()

    @abc.abstractmethod
    def transform(self, X: Array) -> Array: ...

    def fixed_name(self) -> str | None:
        """A name for the map if it has no parameters, so that what follows it can be prepared."""
        return None

    def pair(self, x: Array, z: Array) -> Array:
        return self.kernel.pair(self.transform(x), self.transform(z))

    def _prepare_inner(self, X: Array, Z: Array) -> Prepared:
        return self.kernel.prepare(self.transform(X), self.transform(Z))

    def prepare(self, X: Array, Z: Array) -> Prepared:
        name = self.fixed_name()
        return {"rows": (X, Z)} if name is None else {name: self._prepare_inner(X, Z)}

    def gram(self, prepared: Prepared) -> Array:
        name = self.fixed_name()
        return self.kernel.gram(self._prepare_inner(*prepared["rows"]) if name is None else prepared[name])

    def scaled_to(self, X: Array, weight: Array) -> Self:
        return replace(self, kernel=self.kernel.scaled_to(self.transform(X), weight))


class Columns(Mapped):
    """A kernel on some of the columns, which is what `kernel.on(...)` makes."""

    columns: tuple[Any, ...] = setting()

    def fixed_name(self) -> str:
        return f"columns {self.columns}"

    def transform(self, X: Array) -> Array:
        if any(isinstance(column, str) for column in self.columns):
            raise InputError(f"Columns chosen by name ({listing(self.columns)}) need a DataFrame.")
        width, first = X.shape[-1], self.columns[0]
        outside = [column for column in self.columns if not -width <= column < width]
        require(not outside, f"A kernel acts on column {listing(outside)}, but there are {width} columns.")
        if first >= 0 and self.columns == tuple(range(first, first + len(self.columns))):
            return X[..., first : first + len(self.columns)]
        return X[..., np.array(self.columns)]


def bind_columns(tree: Any, names: Iterable[Any] | None) -> Any:
    """Turn the column names in every kernel beneath `tree` into positions."""
    if names is None:
        return tree
    known = [str(name) for name in names]

    def positions(column: int | str) -> list[int]:
        if not isinstance(column, str):
            return [column]
        block = [place for place, name in enumerate(known) if name.startswith(f"{column}.")]
        require(column in known or block, f"There is no column '{column}'. There are: {listing(known)}.")
        return [known.index(column)] if column in known else block

    def bind(node: Any) -> Any:
        if not isinstance(node, Columns):
            return node
        chosen = tuple(place for column in node.columns for place in positions(column))
        inner = bind_columns(node.kernel, [known[p] for p in chosen if -len(known) <= p < len(known)])
        return replace(node, columns=chosen, kernel=inner)

    return jax.tree.map(bind, tree, is_leaf=lambda node: isinstance(node, Columns))


def has_amplitude(kernel: Kernel) -> bool:
    """Whether some parameter already sets the size of the whole kernel."""
    if isinstance(kernel, _Combination):
        return (all if isinstance(kernel, Sum) else any)(has_amplitude(term) for term in kernel.terms)
    return has_amplitude(kernel.kernel) if isinstance(kernel, Mapped) else "variance" in parameters(kernel)


def additive_terms(kernel: Kernel) -> list[Kernel]:
    """The kernels whose sum this one is, with any wrapper kept around each."""
    if isinstance(kernel, Sum):
        return [part for term in kernel.terms for part in additive_terms(term)]
    if isinstance(kernel, Scaled | Mapped):
        return [replace(kernel, kernel=term) for term in additive_terms(kernel.kernel)]
    return [kernel]


def describe(kernel: Kernel) -> str:
    """A kernel's structure as a short formula."""
    if isinstance(kernel, Sum):
        return " + ".join(describe(term) for term in kernel.terms)
    if isinstance(kernel, Product):
        return " × ".join(f"({describe(t)})" if len(additive_terms(t)) > 1 else describe(t) for t in kernel.terms)
    if isinstance(kernel, Scaled):
        return describe(kernel.kernel)
    if isinstance(kernel, Columns):
        return f"{describe(kernel.kernel)} on [{listing(kernel.columns, 3)}]"
    name = type(kernel).__name__
    return f"{name}({describe(kernel.kernel)})" if isinstance(kernel, Mapped) else name
