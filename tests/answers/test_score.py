import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.answers import parse_score

FORMS = [
    "{}: {}",
    "**{}:** {}/5",
    "{} score - {}",
    "- {} (1-5): {}.0 out of 5.",
    "| {} | {} |",
    "## {}:\n{}",
    "{}: {} - as shown",
    '{{"{}_score": "{}"}}',
    '{{"{}": {{"reason": "a", "score": {}}}}}',
]


@given(st.sampled_from(FORMS), st.sampled_from(["\n", ", "]), st.integers(1, 5), st.integers(1, 5))
def test_each_form_of_score_comes_back(form, gap, physics, prompt):
    gap = "\n" if "\n" in form else gap
    reply = f"It falls.\n{form.format('Physics', physics)}{gap}{form.format('prompt', prompt)}"
    assert (parse_score(reply, "Physics"), parse_score(reply, "Prompt")) == (physics, prompt)


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("Physics: 2\nOn reflection:\nPhysics: 4", 4),
        ("Physics: 4 Prompt: 5", 4),
        ("Physics: 4/5 as it falls", 4),
        ("Physics: 1-5\nPhysics: 3\nPhysics: fine", 3),
        ("Physics: 4\nPhysics: 7", None),
        ("Physics: 1-5", None),
        ("Physics: 1 to 5", None),
        ("Physics: N\nPrompt: 5", None),
        ("Physics: 0", None),
        ("Physics: 45", None),
        ("Physics: 4.5", None),
        ("Physics: 4/10", None),
        ("Physics: 4 out of 10", None),
        ("Physics: 3 balls fall", None),
        ("Physics:\n1. The ball falls", None),
        ("Astrophysics: 4", None),
        ("4", None),
    ],
)
def test_only_the_last_score_out_of_five_counts(text, score):
    assert parse_score(text, "Physics") == score


@pytest.mark.parametrize(
    ("text", "score"),
    [("4", 4), (" **5**.\n", 5), ("3/5", 3), ("7", None), ("1-5", None), ("4 cars", None)],
)
def test_without_a_name_the_reply_is_one_digit(text, score):
    assert parse_score(text, "") == score


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("Physics: 4.5", 4.5),
        ("**Physics:** 4.5/5.", 4.5),
        ('{"physics": {"score": 1.5}}', 1.5),
        ("Physics: 4.0", 4),
        ("Physics: 0.5", None),
        ("Physics: 5.5", None),
        ("Physics: 4.5/10", None),
    ],
)
def test_fractions_count_when_they_are_asked_for(text, score):
    found = parse_score(text, "Physics", fractions=True)
    assert (found, type(found)) == (score, type(score))
