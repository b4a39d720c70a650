"""What holds of every parser, whatever it is given."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo import answers

FRAGMENTS = [
    *"[]{}()<>\"',:-.\\\n 0AB²٣İ\ud800",
    *("```", "NaN", "1e999", "00:05.70", "2.5s", " and ", "yes", "Physics: ", "answer is "),
    *("safe", "not ", "Verdict", "(A) ", " or ", "<answer>", "</answer>", "(0:01-0:02)"),
    *('{"start": 9, "end": ', '{"bbox_2d": [-5, 2000, 30, ', '{"point_2d": [1e30, ', "7]}", "7}"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=2), max_size=20).map("".join)


def check_every_parser(text):
    json.dumps(answers.json_values(text), allow_nan=False, ensure_ascii=False).encode()
    assert all(0 <= each.start <= each.end <= 86_400 for each in answers.parse_events(text))
    assert all(0 <= each.begin < each.end <= len(text) for each in answers.find_times(text))
    for box in answers.parse_boxes(text):
        assert 0 <= box.left < box.right <= 1 and 0 <= box.top < box.bottom <= 1
    assert all(0 <= each.x <= 1 and 0 <= each.y <= 1 for each in answers.parse_points(text))
    assert all(each.id for each in answers.parse_subjects(text))
    assert answers.parse_choice(text, ["a (", ""]) in (None, 0, 1)
    assert answers.parse_score(text, "Physics") in (None, 1, 2, 3, 4, 5)
    assert answers.parse_score(text, "") in (None, 1, 2, 3, 4, 5)
    answers.parse_yes_no(text)
    answers.parse_safety(text)
    answers.parse_verdict(text, "Rate it, or approve it.")
    answers.parse_verdict(text, text)
    answers.parse_events(text, listed=True)
    assert all(len(each.values) == 9 for each in answers.parse_boxes_3d(text))
    answers.is_yes_no_question(text)


@pytest.mark.slow
@given(texts)
def test_nothing_raises_and_results_are_within_bounds(text):
    check_every_parser(text)


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("", "["),
        ("", '{"a":'),
        ('["', '" '),
        ("Physics: [", "9"),
        ("", "1s-2s "),
        ("yes", ", "),
        ("", "safe, "),
        ("", "#\n"),
        ("", "a or "),
    ],
)
def test_a_long_run_of_one_thing_is_read_quickly(start, repeated):
    began = time.process_time()
    check_every_parser(start + repeated * (20_000 // len(repeated)) + "]")
    # Going back over the text from each position would take minutes.
    assert time.process_time() - began < 3


@pytest.mark.parametrize(
    ("parse", "item"),
    [
        (answers.json_values, "[%d]"),
        (answers.parse_events, '{"start": %d}'),
        (answers.find_times, "at %d seconds"),
        (answers.parse_boxes, "[%d, 0, 999, 999]"),
        (answers.parse_points, "[%d, 0]"),
        (answers.parse_subjects, '{"id": %d, "caption": "a"}'),
    ],
)
def test_results_are_capped(parse, item):
    assert len(parse("\n".join(item % index for index in range(300)))) == answers.MAX_RESULTS
