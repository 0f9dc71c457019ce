"""Ways to divide rows for validation. Given `groups`, each one keeps every group whole."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxprop.errors import InputError, require
from jaxprop.models.data import group_codes


@dataclass(frozen=True, repr=False)
class Splits:
    """Many divisions of the same rows, as arrays of splits × rows.

    Attributes:
        train: How many times each row is in the training part.
        test: Whether it is in the test part.
        validation: Whether it is in the validation part, if there is one.
    """

    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray | None = None

    def __post_init__(self) -> None:
        require(len(self), "There are no splits. A generator of splits can be used only once.")
        for name, part in {"train": self.train, **self.scored}.items():
            require(part.any(axis=1).all(), f"A split has no {name} rows: there are too few rows or groups.")

    @property
    def scored(self) -> dict[str, np.ndarray]:
        """The parts that are predicted, by name."""
        return {"test": self.test} | ({} if self.validation is None else {"validation": self.validation})

    def __len__(self) -> int:
        return len(self.train)

    def __getitem__(self, which: slice | np.ndarray) -> "Splits":
        return Splits(self.train[which], self.test[which], None if self.validation is None else self.validation[which])

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The (train, test) indices of each split, as scikit-learn takes them."""
        for train, test in zip(self.train, self.test, strict=True):
            yield np.repeat(np.arange(len(train)), train), np.flatnonzero(test)

    def __repr__(self) -> str:
        return f"Splits({len(self)} splits of {self.train.shape[1]} rows)"


def widest(part: np.ndarray) -> int:
    """The most distinct rows that any split has in a part."""
    return int(np.count_nonzero(part, axis=1).max())


def padded_rows(part: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each split's row indices and counts, padded with its first row at count zero."""
    split, row = np.nonzero(part)
    starts = np.searchsorted(split, np.arange(len(part)))
    place = np.arange(len(row)) - starts[split]
    rows = np.repeat(row[starts, None].astype(np.int32), width, axis=1)
    counts = np.zeros(rows.shape, part.dtype)
    rows[split, place], counts[split, place] = row, part[split, row]
    return rows, counts


class Splitter(abc.ABC):
    """A rule for making splits. It also serves as a scikit-learn `cv`."""

    @abc.abstractmethod
    def of_groups(self, sizes: np.ndarray) -> Splits:
        """Splits with a column for each group, given how many rows each has."""

    def make(self, rows: int, groups: Any = None) -> Splits:
        """The splits of so many rows."""
        codes = np.arange(rows) if groups is None else group_codes(groups, rows)
        splits = self.of_groups(np.bincount(codes))
        return Splits(splits.train[:, codes], *(part[:, codes] for part in splits.scored.values()))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return iter(self.make(len(X), groups))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.make(len(X), groups))


@dataclass(frozen=True)
class KFold(Splitter):
    """`repeats` shuffled divisions into `folds` parts of about equal size, each tested once."""

    folds: int = 5
    repeats: int = 1
    seed: int = 0

    def of_groups(self, sizes: np.ndarray) -> Splits:
        require(self.folds >= 2 and self.repeats >= 1, "Cross-validation needs two folds and one repeat.")
        unit = "rows" if sizes.max() == 1 else "groups (distinct molecules or labels)"
        require(len(sizes) >= self.folds, f"{self.folds} folds need as many {unit}, and there are {len(sizes)}.")
        draws = np.random.default_rng(self.seed).uniform(0.25, 1, (self.repeats, len(sizes)))
        fold, load, every = (np.empty(draws.shape, int), np.zeros((self.repeats, self.folds)), np.arange(self.repeats))
        # Large groups tend to go first, each to the lightest fold, so that small ones even the folds out.
        for group in np.argsort(-sizes * draws, axis=1).T:
            fold[every, group] = lightest = load.argmin(axis=1)
            load[every, lightest] += sizes[group]
        test = (fold[:, None] == np.arange(self.folds)[:, None]).reshape(-1, len(sizes))
        return Splits((~test).astype(np.uint8), test)


@dataclass(frozen=True)
class Shuffle(Splitter):
    """Independent shuffles, with these shares of the rows for testing and validation."""

    repeats: int = 100
    test: float = 0.2
    validation: float = 0.0
    seed: int = 0

    def of_groups(self, sizes: np.ndarray) -> Splits:
        sound = self.test > 0 and self.validation >= 0 and self.test + self.validation < 1
        require(sound, "The test and validation shares must leave some rows for training.")
        order = np.argsort(np.random.default_rng(self.seed).random((self.repeats, len(sizes))), axis=1)
        middle = (np.cumsum(sizes[order], axis=1) - sizes[order] / 2) / sizes.sum()
        place, spare = np.argsort(order, axis=1), int(self.validation > 0)
        tested = np.clip((middle < self.test).sum(axis=1, keepdims=True), 1, len(sizes) - 1 - spare)
        held = np.clip(
            (middle < self.test + self.validation).sum(axis=1, keepdims=True), tested + spare, len(sizes) - 1
        )
        validation = (place >= tested) & (place < held) if spare else None
        return Splits((place >= held).astype(np.uint8), place < tested, validation)


@dataclass(frozen=True)
class Bootstrap(Splitter):
    """Resamples with replacement, each tested on the rows that it left out."""

    repeats: int = 100
    seed: int = 0

    def of_groups(self, sizes: np.ndarray) -> Splits:
        count, random = len(sizes), np.random.default_rng(self.seed)
        require(count >= 2, "A bootstrap needs two rows or groups.")
        train = np.ones((self.repeats, count), np.uint8)
        while (full := train.all(axis=1)).any():
            train[full] = random.multinomial(count, np.full(count, 1 / count), full.sum())
        return Splits(train, train == 0)


@dataclass(frozen=True)
class LeaveOneOut(Splitter):
    """Each row, or each group, in turn."""

    def of_groups(self, sizes: np.ndarray) -> Splits:
        test = np.eye(len(sizes), dtype=bool)
        return Splits((~test).astype(np.uint8), test)


def kennard_stone(X: Any, test: float = 0.2, groups: Any = None) -> Splits:
    """One split whose training rows span `X`: each is the furthest from those before it. Scale `X` first."""
    from scipy.spatial.distance import cdist

    require(0 < test < 1, "The test share lies between 0 and 1.")
    X = np.asarray(X, float).reshape(len(X), -1)
    codes = np.arange(len(X)) if groups is None else group_codes(groups, len(X))
    train, nearest = np.zeros(len(X), bool), np.full(len(X), np.inf)
    row = cdist(X, X.mean(axis=0, keepdims=True)).argmax()
    while train.sum() < round((1 - test) * len(X)):
        joining = codes == codes[row]
        train |= joining
        nearest = np.minimum(nearest, cdist(X, X[joining]).min(axis=1))
        row = np.where(train, -1, nearest).argmax()
    return Splits(train[None].astype(np.uint8), ~train[None])


def nest(outer: Splits, folds: int, groups: Any = None, seed: int = 0) -> Splits:
    """`folds` splits for each outer one, which validate on folds of its training part and keep its test."""
    validation = np.zeros((len(outer), folds, outer.train.shape[1]), bool)
    for index, train in enumerate(outer.train):
        rows = np.flatnonzero(train)
        inner = KFold(folds, seed=seed + index).make(len(rows), None if groups is None else groups[rows])
        validation[index][:, rows] = inner.test
    held = validation.reshape(-1, validation.shape[-1])
    return Splits(np.repeat(outer.train, folds, axis=0) * ~held, np.repeat(outer.test, folds, axis=0), held)


def _counts(indices: Any, rows: int) -> np.ndarray:
    indices = np.asarray(indices)
    if indices.dtype == bool and indices.shape == (rows,):
        return indices.astype(np.uint16)
    whole = indices.ndim == 1 and (indices.dtype.kind in "iu" or not len(indices))
    require(whole and np.all((indices >= 0) & (indices < rows)), f"A split's indices run from 0 to {rows - 1}.")
    return np.bincount(indices.astype(int), minlength=rows).astype(np.uint16)


def as_splits(cv: Any, X: Any, y: Any = None, groups: Any = None) -> Splits:
    """Splits from a number of folds, a jaxprop or scikit-learn splitter, or (train, test) index pairs."""
    rows = len(X)
    if isinstance(cv, int | np.integer):
        cv = KFold(int(cv))
    if isinstance(cv, Splitter):
        return cv.make(rows, groups)
    if isinstance(cv, Splits):
        require(cv.train.shape[1] == rows, f"These splits are of {cv.train.shape[1]} rows, not {rows}.")
        return cv
    try:
        pairs = cv.split(X, y, groups) if hasattr(cv, "get_n_splits") else cv
        counts = [(_counts(train, rows), _counts(test, rows) > 0) for train, test in pairs]
    except (TypeError, ValueError) as error:
        raise InputError(f"cv is a number of folds, a splitter, or (train, test) pairs: {error}") from error
    return Splits(np.array([train for train, _ in counts]), np.array([test for _, test in counts]))
