"""Read jobs from JSON, JSON Lines or YAML, or from a text file with a prompt on each line."""

import hashlib
import json
import re
import string
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.datasets.tables import read_json_lines, read_text, unique_keys
from cosmos_demo.errors import UserError
from cosmos_demo.workflows.checks import well_formed
from cosmos_demo.workflows.json_prompts import refuse_a_job_file

_LONGEST_WORDING = 48
_USUAL_YAML_REMEDY = "Indent with spaces, and put quotes around text that has a colon or a #."


@dataclass(frozen=True)
class WrittenJob:
    """A job as its user wrote it. Nothing in it has been checked."""

    fields: Any
    # Such as "line 3 of jobs.jsonl".
    place: str
    # The paths in it are relative to this.
    folder: Path
    # Its name, if it has none of its own.
    default_name: str
    # How many earlier lines have the same prompt. Each gets the next seed.
    repeats: int = 0

    @property
    def title(self) -> str:
        name = self.fields.get("name") if isinstance(self.fields, Mapping) else None
        return f"{self.place} ({str(name)[:60]})" if name else self.place


def read_jobs(file: Path) -> list[WrittenJob]:
    suffix = file.suffix.lower()
    if file.is_dir():
        raise UserError(f"{file} is a folder.", f"Give its job files, as in {file / '*.json'}.")
    if suffix in (".jsonl", ".ndjson"):
        jobs = _named_by_place(file, "line", read_json_lines(file))
    elif suffix in (".json", ".yaml", ".yml"):
        documents = _json(file) if suffix == ".json" else _yaml(file)
        listed = (job for each in documents for job in (each if isinstance(each, list) else [each]))
        jobs = _named_by_place(file, "job", list(enumerate(listed, start=1)))
    elif suffix in (".txt", ""):
        jobs = _prompt_lines(file)
    else:
        raise UserError(
            f"{file} is not a job file.",
            "Give a .json, .jsonl or .yaml file, or a .txt with a prompt on each line.",
        )
    if not jobs:
        raise UserError(f"{file} holds no jobs.", "Write one in it.")
    return jobs


def _prompt_job(prompt: str, place: str, folder: Path, seen: Counter[str]) -> WrittenJob:
    """Named after its prompt, so that adding or moving other lines does not rename its result."""
    prompt = well_formed(prompt).strip()
    encoding = sys.getfilesystemencoding()
    writable = prompt.lower().encode(encoding, "ignore").decode(encoding)
    words = "-".join(re.findall(r"[^\W_]+", writable))[:_LONGEST_WORDING]
    name = f"{words}-{hashlib.sha256(prompt.encode()).hexdigest()[:6]}".replace("--", "-")
    seen[prompt] += 1
    name = name.lstrip("-") + (f"-{seen[prompt]}" if seen[prompt] > 1 else "")
    return WrittenJob({"prompt": prompt}, place, folder, name, seen[prompt] - 1)


def _named_by_place(file: Path, unit: str, numbered: list[tuple[int, Any]]) -> list[WrittenJob]:
    """The default names are those of NVIDIA's framework."""
    if len(numbered) == 1 and unit == "job":
        return [WrittenJob(numbered[0][1], f"the job in {file}", file.parent, file.stem)]
    return [
        WrittenJob(fields, f"{unit} {number} of {file}", file.parent, f"{file.stem}_{index}")
        for index, (number, fields) in enumerate(numbered)
    ]


def _prompt_lines(file: Path) -> list[WrittenJob]:
    text, seen = read_text(file), Counter[str]()
    if "\0" in text:
        raise UserError(f"{file} is not UTF-8 text.", "Save it as UTF-8.")
    try:
        refuse_a_job_file(text)
    except UserError:
        problem = f"{file} holds jobs with fields, and not a prompt on each line."
        raise UserError(problem, "End its name in .json, .jsonl or .yaml.") from None
    jobs = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if not line.strip() or re.match(r"\s*#+(\s|$)", line):
            continue
        if not line.strip(string.punctuation + string.whitespace):
            raise UserError(
                f"Line {number} of {file} is only {line.strip()[:20]!r}, which is no prompt.",
                "Write each prompt on one line, even one in JSON, and begin a comment with “# ”.",
            )
        jobs.append(_prompt_job(line, f"line {number} of {file}", file.parent, seen))
    return jobs


def _json(file: Path) -> list[Any]:
    text = read_text(file)
    try:
        return [json.loads(text, object_pairs_hook=unique_keys)] if text.strip() else []
    except json.JSONDecodeError as error:
        several = error.msg == "Extra data"
        raise UserError(
            f"{file} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.",
            "Put several jobs in [ ], or each on a line of a .jsonl." if several else "Correct it.",
        ) from None
    except (ValueError, RecursionError):
        raise UserError(f"{file} is too deep or its numbers too long.", "Correct it.") from None
    except UserError as error:
        raise UserError(f"{file} cannot be used. {error.problem}", error.remedy) from None


def _yaml(file: Path) -> list[Any]:
    try:
        return [each for each in _Loader(read_text(file)).documents() if each is not None]
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UserError(
            f"{file} cannot be read as YAML{place}: {getattr(error, 'problem', None) or error}.",
            getattr(error, "note", None) or _USUAL_YAML_REMEDY,
        ) from None


class _Loader(yaml.SafeLoader):
    """Keeps what was written, where YAML would make 969 of 16:9, 7 of 007 and false of "no"."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._text = text

    def documents(self) -> Iterator[Any]:
        while self.check_data():
            yield self.get_data()

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, value in node.value:
            if key.value in seen:
                raise _mistake(f"{key.value} is given twice", key, "Keep one of the two.")
            seen.add(key.value)
            # Nothing means null, which would turn off the control that it was meant to ask for.
            if key.value in CONTROLS and value.value == "":
                remedy = f"Write “{key.value}: {{}}” to use that control, or remove it."
                raise _mistake(f"{key.value} has nothing after it", key, remedy)
            # Unquoted text ends at " #", so "Bay #3 at night" would be generated as "Bay".
            unquoted = isinstance(value, yaml.ScalarNode) and value.style is None
            if unquoted and (
                cut := re.compile(r"[ \t]+(#\w+)").match(self._text, value.end_mark.index)
            ):
                raise _mistake(f"{cut[1]} and what follows would be left out as a comment", value)
        return node

    def as_written(self, node: yaml.ScalarNode) -> Any:
        with suppress(ValueError):
            if json.dumps(value := json.loads(node.value)) == node.value:
                return value
        return node.value


def _mistake(problem: str, node: yaml.Node, remedy: str | None = None) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark, note=remedy)


for _kind in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.as_written)
