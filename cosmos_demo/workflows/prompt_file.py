"""Prompts from a file, as plain text or in NVIDIA's YAML, with their placeholders filled."""

import mimetypes
import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosmos_demo.catalog.placeholders import fill, placeholders
from cosmos_demo.errors import UserError
from cosmos_demo.media.frame_folder import is_frame_folder
from cosmos_demo.workflows.checks import MOST_CHARACTERS, check_not_a_file

_MOST_BYTES = 10 * MOST_CHARACTERS
_USE_ALSO = "To show it to the model too, use --also (in Python, also=)."
_KEYS = ("user_prompt", "system_prompt", "sampling_params")
_SAMPLING = ("temperature", "top_p", "top_k", "presence_penalty", "max_tokens", "seed")
# NVIDIA's files may spell these out. At these values they change nothing.
_NEUTRAL = {"n": 1, "repetition_penalty": 1, "frequency_penalty": 0, "min_p": 0}


@dataclass(frozen=True)
class Prompts:
    questions: list[str]
    # By the names of `AskOptions`' fields.
    options: dict[str, Any] = field(default_factory=dict)


def gather_prompts(
    questions: Sequence[str],
    options: Mapping[str, Any],
    file: Path | None,
    values: Mapping[str, object],
    *,
    per_row: bool = False,
) -> Prompts:
    """The file's question comes first, and `options` that are not None win over the file's.

    With `per_row`, there is one question at most, and a data set's rows fill what is left of it.
    """
    for question in questions:
        check_not_a_file("The question", question, _remedy_for(question))
        if os.path.isdir(question) and is_frame_folder(Path(question)):  # noqa: PTH112 (never raises)
            raise UserError(f"The question “{question}” is a folder of frames.", _USE_ALSO)
    in_yaml = "Give its text, or put that under system_prompt in a YAML --prompt-file."
    check_not_a_file("The system prompt", options.get("system") or "", in_yaml)
    written = read_prompt_file(file) if file else Prompts([])
    given = {name: value for name, value in options.items() if value is not None}
    settings, asked = written.options | given, [*written.questions, *questions]
    if per_row and len(asked) > 1:
        raise UserError("There is a question, and another in the prompt file.", "Leave one out.")
    system = settings.get("system", "")
    for name in values:
        if not any(f"{{{name}}}" in text for text in (*asked, system)):
            known = ", ".join(placeholders("\n".join([*asked, system])))
            remedy = f"Its placeholders are: {known}." if known else "It has no placeholders."
            raise UserError(f"The prompt has no {{{name}}} to fill.", remedy)
    # Typed text is left alone: its braces may be meant for the model.
    in_file = [*written.questions, "" if "system" in given else system]
    missing = [name for name in placeholders("\n".join(in_file)) if name not in values]
    if file and missing and not per_row:
        raise UserError(
            f"“{file.name}” has no value for {', '.join(f'{{{name}}}' for name in missing)}.",
            f"Add --set {missing[0]}=VALUE, or in Python set={{{missing[0]!r}: …}}.",
        )
    if system:
        settings["system"] = fill(system, values)
    return Prompts([fill(question, values) for question in asked], settings)


def _remedy_for(path: str) -> str:
    kind = mimetypes.guess_type(path)[0] or ""
    if kind.startswith(("video/", "image/")):
        return _USE_ALSO
    if kind == "application/json":
        return "For a JSON Schema use --schema, and for a prompt --prompt-file."
    return "To ask what it holds, use --prompt-file (in Python, prompt_file=)."


def read_prompt_file(file: Path) -> Prompts:
    name, text = f"“{file.name[:80]}”", _read_text(file.expanduser())
    is_yaml = file.suffix.lower() in (".yaml", ".yml")
    if is_yaml or any(line.startswith(f"{_KEYS[0]}:") for line in text.splitlines()):
        prompts = _from_yaml(text, name)
    else:
        prompts = Prompts([text] if text.strip() else [])
    if not (prompts.questions or prompts.options):
        raise UserError(f"{name} holds no prompt.", "Write the question in it.")
    return prompts


def _read_text(file: Path) -> str:
    name = f"The prompt file “{file.name[:80]}”"
    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(_MOST_BYTES + 1)
    except UnicodeError:
        text = "\0"
    except OSError as error:
        problem = f"{name} cannot be opened: {(error.strerror or 'unknown error').lower()}."
        raise UserError(problem, "Check the path.") from error
    if "\0" in text:
        raise UserError(f"{name} is not text in UTF-8.", "Save it as plain text, in UTF-8.")
    if len(text) > _MOST_BYTES:
        raise UserError(f"{name} is too long.", f"Shorten it to {MOST_CHARACTERS:,} characters.")
    return text


def _from_yaml(text: str, name: str) -> Prompts:
    content = _parse_yaml(text, name)
    for key in content:
        if key not in _KEYS:
            problem = f"{name} has the key {reprlib.repr(key)}."
            raise UserError(problem, f"Use only {', '.join(_KEYS)}.")
    question, system, sampling = map(content.get, _KEYS)
    for key, value in zip(_KEYS[:2], (question, system), strict=True):
        if not isinstance(value, str | None):
            raise UserError(
                f"In {name}, {key} is not text.", f"Write “{key}: |”, and indent the text below it."
            )
    if not isinstance(sampling, dict | None):
        problem = f"In {name}, sampling_params is not a set of keys and values."
        raise UserError(problem, "Indent lines such as “temperature: 0.6” below it.")
    options: dict[str, Any] = {} if system is None else {"system": system.strip()}
    for key, value in (sampling or {}).items():
        if key in _SAMPLING and value is not None:
            options[key] = value
        elif value not in (None, _NEUTRAL.get(key)):
            problem = f"{name} sets {key} to {reprlib.repr(value)}, which this app cannot do."
            raise UserError(problem, f"Remove it. The app takes {', '.join(_SAMPLING)}.")
    return Prompts([question] if question and question.strip() else [], options)


def _parse_yaml(text: str, name: str) -> dict[Any, Any]:
    import yaml

    try:
        content, tree = yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UserError(
            f"{name} is not valid YAML{place}: {getattr(error, 'problem', None) or error}.",
            "Write “user_prompt: |”, and indent the text below it with spaces.",
        ) from None
    if not isinstance(content, dict | None):
        raise UserError(f"{name} has no user_prompt key.", "Add one, or name the file .txt.")
    if not (content and tree):
        return {}
    if len(content) < len(tree.value):
        raise UserError(f"{name} has the same key twice.", "Keep one of the two.")
    for _, value in tree.value:
        rest = text[value.end_mark.index :].partition("\n")[0].strip()
        # YAML ends unquoted text at " #", so "Is bay #3 clear?" would be asked as "Is bay".
        if getattr(value, "style", "") is None and re.match(r"#\w", rest):
            raise UserError(
                f"In {name}, “{rest[:40]}” would be left out as a comment.",
                "Put the text in quotes, or a space after the #.",
            )
    return content
