"""A user's right answer, and how a reply is read so that the two can be compared."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from string import ascii_uppercase
from typing import Any, Literal

from cosmos_demo.answers import is_yes_no_question, json_values, parse_choice, parse_yes_no
from cosmos_demo.answers.prose import plain
from cosmos_demo.catalog.tasks import Task
from cosmos_demo.errors import UserError

Kind = Literal["yes or no", "choice", "exact text", "fields"]

_YES_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
# These mean yes or no only if the question asks for one.
_SHORT_YES_NO = {"y": "yes", "1": "yes", "n": "no", "0": "no"}
_OPTION = re.compile(r"\(([A-Za-z])\)|(?<!\S)([A-Z])[).:](?=\s)")
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]{1,18})?")


@dataclass(frozen=True)
class Label:
    kind: Kind
    # In the form that `read` gives. For fields, a dict of them by their dotted names.
    value: Any
    # The words of a choice's options, and what each is called: its letter, or those words.
    options: tuple[str, ...] = ()
    names: Sequence[str] = ascii_uppercase
    # A task reads its own verdict, which the row then has.
    is_verdict: bool = False

    def read(self, row: Mapping[str, Any]) -> Any:
        """What a batch's row gives, or None if it gives nothing of this kind."""
        if "error" in row:
            return None
        answer, data = row["answer"], row.get("data")
        if self.is_verdict:
            return row["verdict"]
        # A cut-off 12 may have been 125. A yes or a letter at the start stands.
        if row.get("finish") == "length" and self.kind in ("exact text", "fields"):
            return None
        if self.kind == "fields":
            written = (each for each in reversed(json_values(answer)) if isinstance(each, dict))
            given = _fields(data if isinstance(data, dict) else next(written, {}))
            return {name: given[name] for name in self.value if name in given} or None
        if data is not None and self.kind == "exact text":
            return _comparable(data)
        if self.kind == "yes or no":
            # "No obstacles" is a yes to "Is it clear?".
            yes = parse_yes_no(answer, outright=True)
            return _YES_NO.get(_comparable(answer) if yes is None else str(yes).lower())
        if self.kind == "choice":
            # The question may offer a word that no label has.
            if self.names == self.options and row.get("verdict"):
                return _comparable(row["verdict"])
            picked = parse_choice(answer, self.options)
            return None if picked is None else self.names[picked]
        # A reply may mark its answer among its reasons, as in <answer>4</answer>.
        whole = _comparable(answer)
        return (whole if whole == self.value else _comparable(row.get("verdict") or answer)) or None


def classes_of(expected: Sequence[Any]) -> list[str]:
    """The distinct labels, if they are few enough to be a choice."""
    words = {_comparable(each) for each in expected if isinstance(each, str)} - {""}
    return sorted(words) if len(words) <= len(ascii_uppercase) else []


def label_for(expected: Any, prompt: str, task: Task | None, classes: Sequence[str]) -> Label:
    """The kind follows from the label and its question."""
    if isinstance(expected, str) and expected.startswith("{"):
        try:
            expected = json.loads(expected)
        except (ValueError, RecursionError):
            raise UserError("Its answer begins like JSON, but is not valid JSON.") from None
    if isinstance(expected, dict):
        return _fields_label(expected)
    if task and task.verdicts:
        return _verdict_label(expected, task.verdicts)
    text, options = _comparable(expected), _lettered_options(prompt)
    if options:
        if (picked := parse_choice(str(expected), options, outright=True)) is not None:
            return Label("choice", ascii_uppercase[picked], options)
        if text not in _YES_NO:
            letters = ", ".join(ascii_uppercase[: len(options)])
            raise UserError(f"Its answer, {expected!r}, is none of the options {letters}.")
    spellings = _YES_NO | (_SHORT_YES_NO if is_yes_no_question(prompt) else {})
    if text in spellings:
        return Label("yes or no", spellings[text])
    asked = _comparable(prompt)
    named = tuple(each for each in classes if re.search(rf"\b{re.escape(each)}\b", asked))
    if len(text) == 1 and text in "abcdefgh":
        return Label("choice", text.upper(), ("",) * 8)
    if text in named and len(named) > 1:
        return Label("choice", text, named, named)
    return Label("exact text", text)


def label_in_schema(expected: Any, schema: Mapping[str, Any]) -> Label:
    """A label may leave fields out, but one that the schema forbids could never be matched."""
    from jsonschema.validators import validator_for

    readings = [expected]
    if isinstance(expected, str):
        with suppress(ValueError, RecursionError):
            readings.insert(0, json.loads(expected))
        readings.append(expected.lower())
        if expected.lower() in _YES_NO:
            readings.append(_YES_NO[expected.lower()] == "yes")
    fields = schema.get("properties", {})
    if len(fields) == 1 and not isinstance(readings[0], dict):
        readings = [dict.fromkeys(fields, each) for each in readings]
    validator, faults = validator_for(schema)(schema), []
    for value in readings:
        found = [each for each in validator.iter_errors(value) if each.validator != "required"]
        if fields and not isinstance(value, dict):
            example = json.dumps({next(iter(fields)): "…"}, ensure_ascii=False)
            faults.append(f"Write it as a JSON object of the fields to score, such as {example}")
        elif fields and (unknown := sorted(value.keys() - fields.keys())):
            faults.append(f"It has no field {unknown[0]!r}")
        elif found:
            faults.append(found[0].message)
        elif isinstance(value, dict):
            return _fields_label(value)
        else:
            return Label("exact text", _comparable(value))
    raise UserError(f"Its answer does not fit the schema. {faults[0]}.")


def _verdict_label(expected: Any, verdicts: tuple[str, ...]) -> Label:
    """Both tasks ask whether their first verdict holds."""
    text, (first, second) = _comparable(expected), verdicts
    spellings = {
        **dict.fromkeys([first.lower(), "yes", "a"], first),
        **dict.fromkeys([second.lower(), f"un{first.lower()}", "no", "b"], second),
    }
    if verdict := spellings.get((_YES_NO | _SHORT_YES_NO).get(text, text)):
        return Label("choice", verdict, is_verdict=True)
    raise UserError(f"Its answer, {expected!r}, is neither {first} nor {second}.")


def _fields_label(expected: dict[str, Any]) -> Label:
    if not expected:
        raise UserError("Its answer has no fields.")
    return Label("fields", _fields(expected))


def _fields(value: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    fields: dict[str, str] = {}
    for name, member in value.items():
        if isinstance(member, dict) and member:
            fields |= _fields(member, f"{prefix}{name}.")
        else:
            fields[prefix + name] = _comparable(member)
    return fields


def _comparable(value: Any) -> str:
    """One spelling, whatever the case, spacing, emphasis and full stop, and for 3 and 3.0."""
    if isinstance(value, list):
        return f"[{', '.join(map(_comparable, value))}]"
    if isinstance(value, dict):
        return json.dumps(_fields(value), sort_keys=True, ensure_ascii=False)
    text = value if isinstance(value, str) else json.dumps(value)
    text = " ".join(plain(unicodedata.normalize("NFKC", text)).casefold().split()).rstrip(" .!")
    return f"{Decimal(text).normalize():f}" if _NUMBER.fullmatch(text) else text


def _lettered_options(prompt: str) -> tuple[str, ...]:
    """From (A), A), A. or A: onwards, while the letters follow each other."""
    marks: list[re.Match[str]] = []
    for mark in _OPTION.finditer(prompt):
        letter = (mark[1] or mark[2]).upper()
        if letter == "A" and len(marks) < 2:
            marks = [mark]
        elif ord(letter) - ord("A") == len(marks):
            marks.append(mark)
    if len(marks) < 2:
        return ()
    ends = [*(mark.start() for mark in marks[1:]), len(prompt)]
    texts = (prompt[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True))
    return tuple(re.split(r"[\n?]|\. |,? or$|[,;]$", text)[0] for text in texts)
