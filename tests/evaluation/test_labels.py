import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_demo.catalog.tasks import TASKS
from cosmos_demo.errors import UserError
from cosmos_demo.evaluation.intervals import paired_interval
from cosmos_demo.evaluation.labels import classes_of, label_for, label_in_schema

LETTERED = "Which way?\nA. To the left\nB. To the right\nAnswer with the letter."
SCHEMA = {
    "type": "object",
    "properties": {
        "done": {"type": "boolean"},
        "grip": {"type": "object", "properties": {"count": {"type": "integer"}}},
        "why": {"type": "string"},
    },
    "required": ["done", "why"],
}


@pytest.mark.parametrize(
    ("expected", "question", "kind", "right", "wrong"),
    [
        ("yes", "Safe?", "yes or no", "**Yes**, it is clear.", "No, yes is wrong."),
        ("FALSE", "Safe?", "yes or no", "False", "Hard to say."),
        (True, "Safe?", "yes or no", "Yes.", "Yesterday it was."),
        (0, "Is it safe?", "yes or no", "No.", "Yes."),
        ("1", "How many cups?", "exact text", "1.0", "Yes."),
        (10, "How many cups?", "exact text", "10.", "1"),
        ("b", LETTERED, "choice", "It goes to the right.", "A"),
        ("to the right", LETTERED, "choice", "(B)", "Not B."),
        ("No", "Safe? (A) Yes (B) No", "choice", "B", "Yes."),
        ("left", "Which way? (a) left, or (b) right?", "choice", "A", "right"),
        ("C", "Grade it from A to D.", "choice", "The answer is C.", "A cart."),
        ("Left", "Does it go left or right?", "choice", "It goes left.", "Right, not left."),
        ("Red  Cup", "What is held?", "exact text", "**red cup**.", "a red cup"),
        ("-2", "How far?", "exact text", "-2", "2"),
        ('{"n": 2}', "Count, as JSON.", "fields", '```json\n{"n": 2, "m": 1}\n```', '{"m": 2}'),
    ],
)
def test_a_reply_is_read_as_its_label_asks(expected, question, kind, right, wrong):
    label = label_for(expected, question, None, classes_of(["Left", "right", expected]))
    assert label.kind == kind
    assert label.read({"answer": right}) == label.value != label.read({"answer": wrong})
    assert label.read({"error": "broken"}) is None


def test_a_tasks_verdicts_are_labels():
    safe, plausible = TASKS["safe"], TASKS["plausible"]
    for written in ("Not safe", "UNSAFE", "no", False):
        label = label_for(written, safe.prompt, safe, [])
        assert label.value == label.read({"answer": "Unsafe.", "verdict": "Not safe"}) == "Not safe"
    assert label_for("A", plausible.prompt, plausible, []).value == "Possible"
    with pytest.raises(UserError, match="neither Safe nor Not safe"):
        label_for("maybe", safe.prompt, safe, [])


def test_an_answer_that_is_marked_among_reasons_counts():
    label = label_for(4, "Rate it.", None, [])
    assert label.read({"answer": "It is smooth. <answer>4</answer>", "verdict": "4"}) == label.value


def test_only_the_labelled_fields_of_a_schema_count():
    label = label_in_schema('{"done": true, "grip": {"count": 2}}', SCHEMA)
    data = {"done": True, "grip": {"count": 2}, "why": "It is."}
    assert label.read({"answer": "", "data": data}) == label.value
    assert label.read({"answer": "", "data": data | {"grip": {"count": 3}}}) != label.value


@pytest.mark.parametrize(
    ("expected", "schema", "right", "wrong"),
    [
        ("yes", {"type": "boolean"}, True, False),
        ("FALSE", {"properties": {"done": {"type": "boolean"}}}, {"done": False}, {"done": True}),
        ("Left", {"enum": ["left", "right"]}, "left", "right"),
        ("[1, 2]", {"type": "array"}, [1, 2.0], [2, 1]),
    ],
)
def test_a_schema_of_one_value_takes_a_plain_label(expected, schema, right, wrong):
    label = label_in_schema(expected, schema)
    assert label.read({"answer": "", "data": right}) == label.value
    assert label.read({"answer": "", "data": wrong}) != label.value


@pytest.mark.parametrize(
    ("expected", "message"),
    [("yes", "JSON object"), ({"dne": True}, "no field 'dne'"), ({"done": 3}, "boolean")],
)
def test_a_label_that_the_schema_could_never_give_is_refused(expected, message):
    with pytest.raises(UserError, match=message):
        label_in_schema(expected, SCHEMA)


@pytest.mark.parametrize(
    ("expected", "message"), [("C", "none of the options A, B"), ("{", "JSON"), ({}, "no fields")]
)
def test_a_label_that_no_reply_could_match_is_refused(expected, message):
    with pytest.raises(UserError, match=message):
        label_for(expected, LETTERED, None, [])


@settings(max_examples=80)
@given(st.text("ab1 .*(é-", min_size=1, max_size=6).filter(lambda text: "é" in text))
def test_a_reply_that_repeats_its_label_is_right(text):
    label = label_for(text, "What?", None, [])
    assert label.read({"answer": text}) == label.value


@pytest.mark.parametrize(
    ("asked", "gain", "loss"), [(20, 0.02, 0.02), (30, 0.2, 0.05), (200, 0.01, 0.06)]
)
def test_the_paired_interval_holds_the_true_difference_95_times_in_100(asked, gain, loss):
    draws = np.random.default_rng(0).multinomial(asked, [gain, loss, 1 - gain - loss], 4000)
    low, high = np.transpose([paired_interval(up, down, asked) for up, down, _ in draws])
    assert np.mean((low <= gain - loss) & (gain - loss <= high)) > 0.94


def test_with_many_rows_the_paired_interval_is_that_of_a_paired_t_test():
    from scipy.stats import ttest_1samp

    expected = ttest_1samp([1] * 300 + [-1] * 200 + [0] * 9500, 0).confidence_interval()
    assert paired_interval(300, 200, 10_000) == pytest.approx(tuple(expected), abs=5e-5)


def test_a_reply_is_not_right_by_accident():
    count = label_for(12, "How many?", None, [])
    assert count.read({"answer": "12", "finish": "length"}) is None
    way = label_for("left", "Left, right or straight?", None, ["left", "right"])
    assert way.read({"answer": "Straight. The left is shut.", "verdict": "Straight"}) == "straight"
    clear = label_for("no", "Is the path clear?", None, [])
    assert clear.read({"answer": "No obstacles are visible."}) is None
