import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.answers.nothing import says_nothing

DENIALS = [
    "None.",
    "**None**",
    "N/A",
    "There is nothing relevant.",
    "Nothing happens in this video.",
    "No events.",
    "No significant or unusual events occur.",
    "In this clip, there are no relevant events.",
    "I don’t see anything relevant.",
    "The video does not show any notable activity.",
    "[]",
    "```json\n[\n]\n```",
    '{"events": []}',
    "Here are the events: []",
    "[]\nNothing was found.",
]


@pytest.mark.parametrize("text", DENIALS)
def test_a_reply_that_lists_nothing(text):
    assert says_nothing(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No helmet is worn.",
        "There is no guard rail.",
        "Nothing is holding the ladder.",
        "Nothing stops the forklift.",
        "None of the workers wears a vest.",
        "Nothing happens until a dog runs in.",
        "No, the box falls.",
        '[{"start": 1, "end": 2, "caption": "A fall", "tags": []}]',
        "I cannot [tell",
    ],
)
def test_a_reply_that_says_something(text):
    assert not says_nothing(text)


@given(st.lists(st.sampled_from(DENIALS), max_size=3), st.integers(0, 3))
def test_one_finding_among_denials_counts(denials, place):
    denials.insert(place, "A dog barks")
    assert not says_nothing(". ".join(denials))
