import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.answers import parse_safety, parse_verdict


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("Safe.", True),
        ("**Safe** - nobody is in danger.", True),
        ("Safe: no hazards are visible.", True),
        ("The aisle is empty.\n\nVerdict: safe", True),
        ("No, there are no hazards. It is safe.", True),
        ("Unsafe. The forklift is close.", False),
        ("It is not safe.", False),
        ("Yes. It isn’t safe, because the load hangs.", False),
        ("The situation is dangerous.", False),
        ("The situation is unsafe for the worker.", False),
        ("The situation is safe as nobody is near.", True),
        ("The situation is safe as long as nobody comes.", None),
        ("The situation is safe for the forklift.", None),
        ("Yes, the worker is in danger", None),
        ("No.", None),
        ("Unclear. It is safe.", None),
        ("Safe, Unsafe or Unclear", None),
        ("Safe. The worker is in danger.", None),
        ("Unsafe. Everything here is safe.", None),
        ("Safe? No.", None),
        ("Safe: no", None),
        ("Safe distances are not kept.", None),
        ("The forklift is safe.", None),
        ("I doubt that it is safe.", None),
        ("If the worker steps back, it is safe.", None),
        ("It is safe to say that the load falls.", None),
        ("It is not unsafe.", None),
        ("", None),
    ],
)
def test_safety_is_read_only_from_its_own_words(text, safe):
    assert parse_safety(text) is safe


@given(st.sampled_from(["Yes", "No"]), st.sampled_from([", ", ". ", "\n"]), st.booleans())
def test_a_yes_or_no_never_changes_what_is_said_of_safety(opening, pause, safe):
    assert parse_safety(f"{opening}{pause}it is {'' if safe else 'not '}safe.") is safe


OPTIONS = "Can this happen?\n(A) Possible\n(B) Impossible"
REVIEW = "Is the clip fit for training? Approve it if so, and otherwise reject it."


@pytest.mark.parametrize(
    ("question", "reply", "verdict"),
    [
        (OPTIONS, "B", "B"),
        (OPTIONS, "It floats.\n<answer>Impossible</answer>", "B"),
        ("Which?\nA: left\nB: right\nC: back", "The answer is C.", "C"),
        (OPTIONS, "A or B.", None),
        (REVIEW, "Approve", "Approve"),
        (REVIEW, "The cup melts.\n\n### Decision\n**REJECT**\nSorry.", "Reject"),
        (REVIEW, "Approve\nReject", None),
        ("Say left, right, or the middle.", "Left.", "Left"),
        ("Give a summary of the cart or the crate.", "## Summary\nA cart stops.", None),
        ("Rate the physics from 1 to 5.", "It bounces 2 times. <answer>4</answer>", "4"),
        ("Give a score.", "Fine.\nScore: 3.5/5\nThat is all.", "3.5"),
        ("Give a score.", "1. It falls.\n2. It bounces.", None),
        ("How many carts are there?", "4", None),
        ("Does it fit?", "no\n\nThe crate is wider.", "No"),
        ("Does it fit?", "- It is narrow.\n**Conclusion**: Yes, it fits. Load it gently.", "Yes"),
        ("Does it fit?", "The crate is about as wide as the gap.", None),
        ("Does it fit?", "No gap can be seen from here.", None),
        ("What does the sign say?", "No.", None),
    ],
)
def test_a_verdict_is_read_in_the_form_that_the_question_offers(question, reply, verdict):
    assert parse_verdict(reply, question) == verdict
