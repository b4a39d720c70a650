"""A JSON Schema that an answer must fit: checked before any model loads, and again on the reply."""

import json
import math
import os
import re
import reprlib
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError

MOST_SCHEMA_CHARACTERS = 20_000
_EXAMPLE = '{"type": "object", "properties": {"safe": {"type": "boolean"}}, "required": ["safe"]}'
_SHAPES = {"type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
# Room to indent, but not to write white space for ever. Keywords that no grammar can enforce,
# such as uniqueItems, are left to the check of the finished answer.
_GRAMMAR_OPTIONS = {"whitespace_pattern": r" |\n[ \t]{0,16}", "lenient": True}


class InvalidAnswer(UserError):
    """The reply is not a whole value that fits the schema."""


@dataclass(frozen=True)
class Schema:
    """Make one with `parse_schema` or `read_schema`, which check it."""

    text: str
    # For the built-in tasks: only the answer's JSON is held to it, and words around that are free.
    # A model that finds nothing can then say so, and is never made to invent a box.
    amid_text: bool = False

    def as_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = json.loads(self.text)
        return content

    def closed(self) -> dict[str, Any]:
        """For a grammar: without the keys that it allows only by not mentioning them."""
        content = self.as_dict()
        parts = list(_parts(content))
        objects = [part for part in parts if "properties" in part]
        # Where one object's keys are listed in several places, closing each would forbid the rest.
        if not any("allOf" in part for part in parts) and not any(
            part.keys() & {"anyOf", "oneOf", "$ref", "if", "dependentSchemas"} for part in objects
        ):
            for part in objects:
                if set(part.get("required", ())) <= part["properties"].keys():
                    part.setdefault("additionalProperties", False)
        return content

    def grammar(self) -> str:
        """In llguidance's Lark syntax. Models leave a blank line after a thought."""
        value = json.dumps(self.closed() | {"x-guidance": _GRAMMAR_OPTIONS})
        start = r"TEXT? (value TEXT?)*" if self.amid_text else r"/\n{0,2}/ value"
        return f"start: {start}\nTEXT: /[^\\[{{]+/\nvalue: %json {value}"

    def read(self, answer: str) -> Any:
        """The value that `answer` is, alone or in a code fence. Nothing is mended or guessed."""
        from jsonschema.exceptions import best_match

        fenced = _FENCED.fullmatch(answer.strip())
        remedy = "Ask again, or simplify the schema."
        try:
            value = _strict_json(fenced[1] if fenced else answer)
            error = best_match(_validator(self.text).iter_errors(value))
        except (ValueError, RecursionError) as cause:
            raise InvalidAnswer(f"The answer is not valid JSON: {cause}.", remedy) from None
        if error:
            raise InvalidAnswer(f"The answer does not fit the schema {_words(error)}.", remedy)
        return value


def read_schema(file: str | os.PathLike[str]) -> Schema:
    path = Path(file).expanduser()
    try:
        with path.open("rb") as opened:
            # An indented file in UTF-16 is many times the size of its schema.
            content = opened.read(50 * MOST_SCHEMA_CHARACTERS)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        problem = f"The schema “{path.name[:80]}” cannot be opened: {str(reason).lower()}."
        raise UserError(problem, "Give the path of a JSON Schema file.") from error
    return parse_schema(content, f"The schema “{path.name}”")


def parse_schema(given: str | bytes | Mapping[str, Any], name: str = "The schema") -> Schema:
    """From JSON text or a dict. It never opens a file or an address."""
    from jsonschema.exceptions import SchemaError
    from llguidance import LLMatcher
    from referencing.exceptions import Unresolvable

    try:
        content = _strict_json(json.dumps(dict(given)) if isinstance(given, Mapping) else given)
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}.", "Correct it.") from None
    if not (isinstance(content, dict) and content.keys() & _SHAPES):
        problem = f"{name} does not describe a value: it has no “type”."
        raise UserError(problem, f"Give a JSON Schema, not a sample answer, such as {_EXAMPLE}")
    schema = Schema(json.dumps(content, ensure_ascii=False).encode("utf-8", "replace").decode())
    if len(schema.text) > MOST_SCHEMA_CHARACTERS:
        problem = f"{name} has {len(schema.text):,} characters, and it goes into the prompt."
        raise UserError(problem, f"Shorten it to {MOST_SCHEMA_CHARACTERS:,}.")
    try:
        _draft(content).check_schema(content)
        for part in _parts(content):
            _check_part(part, name)
        _validator(schema.text).is_valid(None)
    except SchemaError as error:
        raise UserError(f"{name} is wrong {_words(error)}.", "Correct it.") from None
    except RecursionError:
        raise UserError(f"{name} is nested too deeply, or without end.", "Simplify it.") from None
    except Unresolvable as error:
        problem = f"{name} has no part called {reprlib.repr(error.ref)}."
        raise UserError(problem, "Correct that $ref.") from None
    failed, said = LLMatcher.validate_grammar_with_warnings(schema.grammar())
    if failed:
        raise UserError(f"{name} cannot be enforced: {_short(said[0])}.", "Change that part.")
    return schema


def _check_part(part: dict[str, Any], name: str) -> None:
    for keyword in part.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        if not str(part[keyword]).startswith("#"):
            problem = f"{name} refers to {reprlib.repr(part[keyword])}, which is outside it."
            raise UserError(problem, "Copy that part into its $defs.")
    if "patternProperties" in part:
        problem = f"{name} uses patternProperties, which is not supported."
        raise UserError(problem, "Use properties or additionalProperties.")
    if "pattern" in part:
        try:
            _matcher(part["pattern"])
        except ValueError:
            problem = f"{name} has the pattern {reprlib.repr(part['pattern'])}."
            raise UserError(problem, "Write it without look-around or backreferences.") from None


def _parts(content: Any) -> Iterator[dict[str, Any]]:
    """A schema and every schema inside it."""
    from referencing import Resource
    from referencing.jsonschema import DRAFT202012

    waiting = [Resource.from_contents(content, DRAFT202012)]
    while waiting:
        part = waiting.pop()
        if isinstance(part.contents, dict):
            yield part.contents
            waiting += part.subresources()


def _draft(content: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    named = isinstance(content.get("$schema"), str)
    return validator_for(content, Draft202012Validator) if named else Draft202012Validator


@lru_cache(16)
def _validator(text: str) -> Any:
    from jsonschema import ValidationError
    from jsonschema.validators import extend
    from referencing import Registry

    def pattern(validator: Any, wanted: str, value: object, schema: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not _matcher(wanted).isinstance_python(value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    content = json.loads(text)
    checking = extend(_draft(content), {"pattern": pattern})
    # With `$schema` in it, a reference to the root would go back to the draft's own keywords.
    content.pop("$schema", None)
    # With no registry of its own, it would download what a $ref names.
    return checking(content, registry=Registry())


@lru_cache(256)
def _matcher(pattern: str) -> Any:
    """Rust's regular expressions. With Python's, a visitor's pattern could run for hours."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError as error:
        raise ValueError(pattern) from error


def _strict_json(text: str | bytes) -> Any:
    def finite(written: str) -> float:
        if not math.isfinite(float(written)):
            raise ValueError(f"{_short(written)} is not a finite number")
        return float(written)

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise ValueError(f"the key {reprlib.repr(key)} comes twice")
        return dict(pairs)

    return json.loads(text, parse_float=finite, parse_constant=finite, object_pairs_hook=distinct)


def _words(error: Any) -> str:
    return f"at {_short(error.json_path)}: {_short(error.message)}"


def _short(text: str) -> str:
    return textwrap.shorten(text, 200, placeholder="…").rstrip(".")
