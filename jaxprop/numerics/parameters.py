"""Modules, their parameters, and the paths that name them (`kernel.lengthscale`)."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias, TypeVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxprop.errors import InputError, listing, require
from jaxprop.numerics.precision import Array, as_float, is_traced

#: A parameter's field takes a number or a sequence, and holds an array.
Parameter: TypeAlias = Any
# A bounded parameter stays within e^±20 of its bound, which keeps every kernel finite.
_LOG_RANGE = 20.0


class Constraint(NamedTuple):
    """The values that a parameter may take: all those above `lower`, if there is a bound."""

    lower: float | None
    closed: bool = False

    def constrain(self, free: Array) -> Array:
        return free if self.lower is None else self.lower + jnp.exp(jnp.clip(free, -_LOG_RANGE, _LOG_RANGE))

    def unconstrain(self, value: Array) -> Array:
        if self.lower is None:
            return jnp.asarray(value)
        return jnp.maximum(jnp.log(value - self.lower), 1 - _LOG_RANGE)

    def check(self, name: str, value: Any) -> None:
        if value is None or is_traced(value):
            return
        require(np.isfinite(value).all(), f"{name} must be finite.")
        if self.lower is not None:
            above = value >= self.lower if self.closed else value > self.lower
            require(np.all(above), f"{name} must be {'at least' if self.closed else 'above'} {self.lower:g}.")


real = Constraint(None)
positive = Constraint(0.0)
nonnegative = Constraint(0.0, closed=True)


def greater_than(lower: float) -> Constraint:
    """The constraint of a parameter that stays above `lower`."""
    return Constraint(lower)


def _optional_float(value: Any) -> Any:
    return None if value is None else as_float(value)


def parameter(
    default: Any = dataclasses.MISSING, constraint: Constraint = positive, prior: tuple[float, float] = (0.0, 1.5)
) -> Any:
    """Declare a numeric field that can be learned, swept, frozen and saved.

    Args:
        default: Its starting value.
        constraint: `positive`, `nonnegative`, `real` or `greater_than(x)`.
        prior: Mean and standard deviation of the default normal prior on its unconstrained value, which
            for a positive parameter is the logarithm.
    """
    metadata = {"constraint": constraint, "prior": prior}
    return eqx.field(default=default, converter=_optional_float, metadata=metadata)


def setting(default: Any = dataclasses.MISSING, **options: Any) -> Any:
    """Declare a field that changes the compiled program: a name, a size, a switch."""
    return eqx.field(default=default, static=True, **options)


def as_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """One name, several or none, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)


def inline(**options: Any) -> Any:
    """Declare a child whose paths leave out this field's name, so that wrapping it renames nothing."""
    return eqx.field(metadata={"inline": True}, **options)


class Module(eqx.Module):
    """An immutable value that JAX can transform and that a model file can hold."""

    # Equinox would wrap a method in a new module at each lookup, which is half the time of a small fit.
    __getattribute__ = object.__getattribute__

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            if "constraint" in field.metadata:
                field.metadata["constraint"].check(field.name, getattr(self, field.name))

    def __repr__(self) -> str:
        shown = [(f.name, getattr(self, f.name)) for f in dataclasses.fields(self) if f.repr]
        fields = ", ".join(f"{name}={_brief(value)}" for name, value in shown if value is not None)
        return f"{type(self).__name__}({fields})"


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        small = value.size <= 6 and value.dtype.kind in "fiub"
        return np.array2string(value, precision=4, separator=", ") if small else f"array{value.shape}"
    return f"({len(value)} items)" if isinstance(value, tuple) and len(value) > 12 else repr(value)


M = TypeVar("M", bound=Module)


def assemble(kind: type[M], values: Mapping[str, Any]) -> M:
    """Build a module from its fields' values without running its constructor."""
    module = object.__new__(kind)
    for field in dataclasses.fields(kind):
        object.__setattr__(module, field.name, values[field.name])
    return module


def replace(module: M, **changes: Any) -> M:
    """A copy with some fields changed, and nothing checked or converted."""
    return assemble(type(module), {**vars(module), **changes})


class Site(NamedTuple):
    """Where a path leads: the attribute names and indices to follow, the value, and its declaration."""

    route: tuple[str | int, ...]
    value: Any
    field: dataclasses.Field

    @property
    def constraint(self) -> Constraint | None:
        return self.field.metadata.get("constraint")


def sites(module: Module) -> dict[str, Site]:
    """Every field beneath a module, by path."""
    fields = sorted(dataclasses.fields(module), key=lambda field: "inline" in field.metadata)
    found: dict[str, Site] = {}
    for field in fields:
        value = getattr(module, field.name)
        below = {path: site._replace(route=(field.name, *site.route)) for path, site in _below(value)}
        found[field.name] = Site((field.name,), value, field)
        for path, site in below.items():
            short = "inline" in field.metadata and path not in found
            found[path if short else f"{field.name}.{path}"] = site
    return found


def _below(value: Any) -> Iterator[tuple[str, Site]]:
    if isinstance(value, Module):
        yield from sites(value).items()
    elif isinstance(value, tuple | dict):
        for index, item in value.items() if isinstance(value, dict) else enumerate(value):
            for path, site in _below(item):
                yield f"{index}.{path}", site._replace(route=(index, *site.route))


def parameters(module: Module) -> dict[str, Any]:
    """The value of each parameter, by path."""
    return {path: s.value for path, s in sites(module).items() if s.constraint and s.value is not None}


def find(module: Module, path: str) -> Site:
    """The site at a path, or an error that lists the real ones."""
    known = sites(module)
    if path not in known:
        names = [name for name, site in known.items() if not isinstance(site.value, Module)]
        raise InputError(f"{type(module).__name__} has no parameter '{path}'. It has: {listing(names, 30)}.")
    return known[path]


def _put(node: Any, route: tuple[str | int, ...], value: Any) -> Any:
    if not route:
        return value
    step, rest = route[0], route[1:]
    if isinstance(node, dict):
        return node | {step: _put(node[step], rest, value)}
    if isinstance(step, int):
        return (*node[:step], _put(node[step], rest, value), *node[step + 1 :])
    changed = replace(node, **{step: _put(getattr(node, step), rest, value)})
    if not rest and not is_traced(changed) and (check := vars(type(changed)).get("__check_init__")):
        check(changed)
    return changed


def with_parameters(module: M, values: Mapping[str, Any]) -> M:
    """A copy with new values at the given paths."""
    for path, value in values.items():
        site = find(module, path)
        value = site.field.metadata.get("converter", lambda same: same)(value)
        if site.constraint:
            site.constraint.check(path, value)
        module = _put(module, site.route, value)
    return module


def matching(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The paths that equal a pattern, lie beneath it, or match it as a glob. Each pattern must match."""
    paths, chosen = list(paths), set()
    for pattern in patterns:
        hits = {path for path in paths if fnmatchcase(path, pattern) or path.startswith(f"{pattern}.")}
        require(hits, f"No parameter matches '{pattern}'. There are: {listing(paths, 30)}.")
        chosen |= hits
    return [path for path in paths if path in chosen]


def flatten(module: M, paths: Iterable[str]) -> tuple[Array, Callable[[Array], M]]:
    """The chosen parameters as one unconstrained vector, and the function that puts such a vector back."""
    known = sites(module)
    rules = {path: known[path].constraint or real for path in paths}
    vector, unravel = ravel_pytree({p: rule.unconstrain(known[p].value) for p, rule in rules.items()})

    def rebuild(free: Array) -> M:
        result = module
        for path, value in unravel(jnp.asarray(free)).items():
            result = _put(result, known[path].route, rules[path].constrain(value))
        return result

    return vector, rebuild
