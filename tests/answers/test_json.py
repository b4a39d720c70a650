import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.answers import json_values

scalars = st.none() | st.booleans() | st.integers(-(10**20), 10**20) | st.text(max_size=6)
scalars |= st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)
objects = st.dictionaries(st.text(max_size=3), values, max_size=3)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('Here:\n```json\n{"a": [1, 2.5]}\n```\nDone.', [{"a": [1, 2.5]}]),
        ('{"a": 1} and then [2]', [{"a": 1}, [2]]),
        ('{"a": [1, 2,],}', [{"a": [1, 2]}]),
        (
            "{'a': 'a man's hat', 'b': True, 'c': (1, 2)}",
            [{"a": "a man's hat", "b": True, "c": [1, 2]}],
        ),
        ('{a: 00:05.70, // why\n "b": "a "stop" sign"}', [{"a": "00:05.70", "b": 'a "stop" sign'}]),
        ('{"a": "two\nlines"\n"b": ""}', [{"a": "two\nlines", "b": ""}]),
        ('{"a": "``` ] }"}', [{"a": "``` ] }"}]),
        (r'["\ud83d\ude00", "\ud83d", "\d"]', [["😀", "\ufffd", r"\d"]]),
        (f"[NaN, -Infinity, 1e999, {'9' * 5000}]", [[None] * 4]),
        ('It\'s {odd} [see {"a": 1}]', [{"a": 1}]),
        ('[{"a": 1}, {"a": 2}, {"a": "thr', [[{"a": 1}, {"a": 2}]]),
        ('[{"a": 1}, {"a": no idea}, {"a": 3}]', [[{"a": 1}, {"a": 3}]]),
        ("[10, 20, 3", [[10, 20]]),
        ('{"a": {"b": 1}, "c": [1], "d', []),
        ('{"a": no idea, "b": {"c": 1}}', []),
        ('```\n{"a": [1\n```\nAgain: {"b": 2}', [{"b": 2}]),
        ("[" * 40 + "]" * 40, []),
        ("No JSON here.", []),
    ],
    ids=lambda value: str(value)[:40],
)
def test_json_is_found_as_models_write_it(text, found):
    assert json_values(text) == found


@pytest.mark.slow
@given(objects, st.sampled_from([None, 2]), st.booleans(), st.floats(0, 1, exclude_max=True))
def test_an_object_comes_back_whole_or_not_at_all(value, indent, ensure_ascii, share):
    text = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii)
    assert json_values(f"Here it is: {text} Anything else?") == [value]
    assert json_values(text[: int(len(text) * share)]) == []
