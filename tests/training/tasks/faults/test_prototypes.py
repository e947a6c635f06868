import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.errors import KithError
from edge_runtime.teaching.examples import Example
from edge_runtime.teaching.prototypes import Prototypes
from edge_runtime.times import SECOND


def teach(prototypes, name, label, start, end, value=None, sensor="a"):
    """A row a second. With no `value`, each row is its own time."""
    time = np.arange(start, end + 1)
    vectors = (time if value is None else np.full(len(time), value))[:, None]
    prototypes.add(Example(name, "faults", label, start * SECOND, end * SECOND, sensor, None), time * SECOND, vectors)


def means(prototypes):
    return {label: pytest.approx(float(mean[0]), rel=1e-5) for label, mean in prototypes.means().items()}


def test_a_long_episode_weighs_no_more_than_a_short_one():
    teach(prototypes := Prototypes(), "long", "hum", 0, 999, value=1)
    teach(prototypes, "short", "hum", 2000, 2000, value=3)
    assert means(prototypes) == {"hum": 2}


def test_overlapping_examples_count_once_but_only_on_the_same_sensor():
    teach(prototypes := Prototypes(), "a", "hum", 0, 10)
    teach(prototypes, "b", "hum", 8, 20)
    teach(prototypes, "c", "hum", 2, 3)
    assert means(prototypes) == {"hum": 10}
    teach(prototypes, "d", "hum", 0, 10, value=30, sensor="b")
    assert means(prototypes) == {"hum": 20}


def test_a_later_label_overrules_an_earlier_one_until_it_is_undone():
    teach(prototypes := Prototypes(), "a", "hum", 0, 10)
    teach(prototypes, "b", "rattle", 5, 10)
    assert means(prototypes) == {"hum": 2, "rattle": 7.5}
    assert prototypes.remove("b")
    assert not prototypes.remove("b")
    assert means(prototypes) == {"hum": 5}


def test_an_episode_one_half_life_older_weighs_half():
    teach(prototypes := Prototypes(half_life=100), "new", "hum", 100, 100, value=3)
    teach(prototypes, "old", "hum", 0, 0, value=0)
    assert means(prototypes) == {"hum": 2}


@pytest.mark.parametrize("vectors", [np.zeros((0, 2)), [[np.nan, 1]]])
def test_an_example_with_nothing_in_it_is_refused(vectors):
    with pytest.raises(KithError, match="no readings"):
        Prototypes().add(Example("a", "faults", "hum", 0, 1, "a", None), [0] * len(vectors), vectors)


@given(st.lists(st.tuples(st.sampled_from("xy"), st.integers(0, 30), st.integers(0, 10)), min_size=1), st.data())
def test_undo_leaves_what_never_teaching_would_and_no_moment_counts_twice(lessons, data):
    undone, (both, never) = data.draw(st.integers(0, len(lessons) - 1)), (Prototypes(7), Prototypes(7))
    for number, (label, start, length) in enumerate(lessons):
        for prototypes in [both] + [never] * (number != undone):
            teach(prototypes, str(number), label, start, start + length)
    moments = np.concatenate([each.time for episodes in both.episodes().values() for each in episodes]) // SECOND
    assert sorted(moments) == sorted({t for _, start, length in lessons for t in range(start, start + length + 1)})
    both.remove(str(undone))
    assert {label: float(mean[0]) for label, mean in both.means().items()} == means(never)
