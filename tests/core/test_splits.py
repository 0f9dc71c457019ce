import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

import jaxprop as jp
from jaxprop.validation.splits import Bootstrap, KFold, LeaveOneOut, Shuffle, as_splits, kennard_stone, nest


@pytest.mark.parametrize("seed", range(8))
def test_no_split_divides_a_group(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, random.integers(12, 30), 80)
    outer = KFold(4, 2, seed).make(80, groups)
    made = [splitter.make(80, groups) for splitter in (Shuffle(5, 0.2, 0.2, seed), Bootstrap(5, seed), LeaveOneOut())]
    for splits in (outer, nest(outer, 3, groups), kennard_stone(random.random((80, 2)), groups=groups), *made):
        parts = np.stack([splits.train > 0, *splits.scored.values()])
        assert (parts.sum(axis=0) == 1).all()
        assert all(np.ptp(parts.argmax(axis=0)[:, groups == group], axis=1).max() == 0 for group in set(groups))
    assert (outer.test.reshape(2, 4, 80).sum(axis=1) == 1).all()


def test_sizes_and_seeds():
    assert sorted(KFold().make(43).test.sum(axis=1)) == [8, 8, 9, 9, 9]
    shuffles = Shuffle(3, 0.2, 0.2).make(100)
    assert [set(part.sum(axis=1)) for part in (shuffles.train, shuffles.validation, shuffles.test)] == [
        {60},
        {20},
        {20},
    ]
    assert set(Bootstrap(9).make(30).train.sum(axis=1)) == {30}
    assert (KFold(seed=1).make(40).test != KFold(seed=2).make(40).test).any()


def test_kennard_stone_keeps_the_extremes():
    assert np.flatnonzero(kennard_stone(np.arange(9.0), test=2 / 3).train[0]).tolist() == [0, 4, 8]


def test_other_kinds_of_cv():
    X, groups = np.zeros((12, 1)), np.arange(12) // 2
    pairs = list(GroupKFold(3).split(X, groups=groups))
    for cv in (GroupKFold(3), pairs, iter(pairs)):
        assert [test.tolist() for _, test in as_splits(cv, X, None, groups)] == [test.tolist() for _, test in pairs]
    for bad, message in (
        (20, "20 folds"),
        ([([0, 1], [12])], "0 to 11"),
        ([([0], [])], "no test rows"),
        ("x", "cv is"),
    ):
        with pytest.raises(jp.InputError, match=message):
            as_splits(bad, X)
