import json
import pickle

import pytest

from cosmos_demo.answers.schema import InvalidAnswer, parse_schema, read_schema
from cosmos_demo.errors import UserError

CONTENT = {
    "type": "object",
    "properties": {
        "größe": {"type": "number", "maximum": 9},
        "tags": {"type": "array", "items": {"pattern": "^[a-z]+$"}, "uniqueItems": True},
    },
    "required": ["größe"],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    file = tmp_path / "a.json"
    file.write_text(json.dumps(CONTENT, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    assert pickle.loads(pickle.dumps(read_schema(file))) == parse_schema(CONTENT)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ('{"type": "object",\n}', "not valid JSON.*line 2"),
        ('{"type": "string", "type": "number"}', "'type' comes twice"),
        ('{"safe": true}', "not a sample answer"),
        ("[]", "does not describe a value"),
        ("[" * 50_000, "not valid JSON"),
        ({"properties": {"a": {"type": "bool"}}}, r"wrong at \$.properties.a.type"),
        ({"items": {"$ref": "other.json"}}, "'other.json', which is outside it"),
        ({"items": {"$ref": "#/$defs/cart"}}, "cart"),
        ({"$ref": "#/$defs/cart"}, "cart"),
        ({"$ref": "#"}, "without end"),
        ({"type": "integer", "minimum": 3, "maximum": 1}, "cannot be enforced.*minimum"),
        ({"type": "string", "pattern": "(?=a)b"}, "look-around"),
        ({"type": "object", "patternProperties": {"a": {}}}, "patternProperties"),
        ({"type": "string", "description": "a" * 20_000}, "Shorten it"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_schema_is_refused_with_its_fault(given, message):
    with pytest.raises(UserError, match=message):
        parse_schema(given)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"“a.json” cannot be opened: no such file"):
        read_schema(tmp_path / "a.json")


@pytest.mark.parametrize("answer", ['{"größe": 2}', '```json\n{"größe": 2}\n```\n'])
def test_a_whole_answer_is_read(answer):
    assert parse_schema(CONTENT).read(answer) == {"größe": 2}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ('{"größe": 2', "not valid JSON"),
        ('Maybe {"größe": 2}, or not.', "not valid JSON"),
        ('{"größe": NaN}', "not a finite number"),
        ('{"größe": -1e999}', "not a finite number"),
        ('{"größe": 2, "größe": 3}', "comes twice"),
        ('{"größe": 10}', "greater than the maximum"),
        ('{"größe": 1, "tags": ["a", "a"]}', r"at \$.tags"),
        ('{"größe": 1, "tags": ["A"]}', "does not match"),
        ("{}", "required"),
    ],
)
def test_any_other_answer_is_an_error_and_never_a_guess(answer, message):
    with pytest.raises(InvalidAnswer, match=message):
        parse_schema(CONTENT).read(answer)


def test_a_pattern_that_backtracks_for_ever_is_checked_at_once():
    with pytest.raises(InvalidAnswer, match="does not match"):
        parse_schema({"type": "string", "pattern": "^(a+)+$"}).read(json.dumps("a" * 99 + "!"))


def test_objects_are_closed_only_where_that_forbids_nothing_listed():
    assert parse_schema(CONTENT).closed()["additionalProperties"] is False
    for content in (
        CONTENT | {"additionalProperties": True},
        CONTENT | {"required": ["unlisted"]},
        {"allOf": [CONTENT, {"properties": {"more": {}}}]},
    ):
        assert parse_schema(content).closed() == content
