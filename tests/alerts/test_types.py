import math
import pickle
from dataclasses import replace

import pytest

from assistive import Alert, Cue, Finding, Priority, Retention


def test_a_plain_integer_priority_equals_its_named_level():
    plain, named = Cue("sign", None, "Sign", 70), Cue("sign", None, "Sign", Priority.HEAD_OBSTACLE)
    assert plain == named and plain.vital and not replace(plain, priority=69).vital
    assert Alert("alert", 0, named, urgent=True).rank == 95


def test_an_infinite_memory_equals_its_named_value():
    assert Cue("pit", None, "Pit", 99, memory_s=math.inf).memory_s == Retention.UNTIL_PASSED


@pytest.mark.parametrize(
    ("name", "key", "first", "second"),
    [("identity", "is", "person", "dog"), ("rough_distance_m", "rough_distance_m", 2, 3)],
)
def test_a_typed_field_and_its_detail_stay_equal(name, key, first, second):
    finding = Finding("cart", details={"a": 1, key: first, "z": 2})
    assert getattr(pickle.loads(pickle.dumps(finding)), name) == first
    assert Finding("cart", **{name: first}) == Finding("cart", details={key: first})
    assert list(replace(finding, **{name: second}).as_json().items())[:3] == [
        ("a", 1),
        (key, second),
        ("z", 2),
    ]
    assert getattr(replace(finding, details={key: second}), name) == second
    assert replace(finding, **{name: None}).details == {"a": 1, "z": 2}
    assert replace(finding, details={}) == Finding("cart")
