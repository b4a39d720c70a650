"""A table with a row for each question: the file, and perhaps a range and the right answer."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cosmos_demo.answers.seconds import as_seconds
from cosmos_demo.datasets.items import Dataset, Item, refuse
from cosmos_demo.datasets.lerobot import camera_names
from cosmos_demo.datasets.listed_episodes import ListedEpisodes
from cosmos_demo.datasets.tables import Table, read_csv, read_json_lines
from cosmos_demo.errors import UserError

_OWN_COLUMNS = ("file", "question", "start", "end", "answer")
# The mark in 1,234 may be either kind. In 1,234.5 and 1 234 it can only group the thousands.
_ONE_GROUP = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,'\s])[0-9]{3}(?:(?!\1)[.,][0-9]+)?")


def read_manifest(file: Path, cameras: str | Sequence[str] = ()) -> Dataset:
    """`cameras` are for the rows that name an episode of a LeRobot dataset."""
    table, items, problems, episodes = _table(file), [], [], ListedEpisodes(cameras)
    for number, cells in table.rows:
        try:
            items.append(episodes.resolve(_item(file.parent, number, cells, table.delimiter)))
        except UserError as error:
            problems.append((f"row {number}", str(error)))
    refuse(file, problems)
    if not items:
        raise UserError(f"{file} has no rows.", "Add one for each question.")
    if cameras and all(item.episode is None for item in items):
        problem = f"--cameras chooses among an episode's views, and {file} lists no episodes."
        raise UserError(problem, "Leave it out.")
    notes = (*table.notes, *episodes.notes)
    # So that a column such as start_time is not taken to have been used.
    both = zip(items, table.rows, strict=True)
    names = (name for item, (_, cells) in both for name in item.columns if name in cells)
    if carried := dict.fromkeys(names):
        notes += (f"Other columns, which are carried along: {', '.join(carried)}.",)
    settings = {"manifest": str(file.resolve()), "cameras": camera_names(cameras) or None}
    return Dataset(file, items, "row", settings, notes)


def _table(file: Path) -> Table:
    suffix = file.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        return read_csv(file, required="file")
    if suffix in (".jsonl", ".ndjson"):
        return Table(read_json_lines(file))
    if not file.exists():
        raise UserError(f"{file} does not exist.", "Check the path.")
    if file.is_dir():
        raise UserError(f"{file} is a folder.", "List its files or episodes in a .csv or .jsonl.")
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UserError(f"{file} is a workbook.", "Save it as “CSV UTF-8”, and give that file.")
    raise UserError(
        f"{file} is not a .csv or .jsonl manifest.", "For one clip, use `cosmos-demo ask`."
    )


def _item(folder: Path, number: int, cells: dict[str, Any], delimiter: str) -> Item:
    own, columns = dict[str, Any](), {}
    for name, value in cells.items():
        if (plain := name.strip().casefold()) not in _OWN_COLUMNS:
            columns[name] = value
        elif (value := value.strip() if isinstance(value, str) else value) not in (None, ""):
            own[plain] = value
    if "file" not in own:
        raise UserError("It names no file.")
    for name in ("file", "question"):
        if not isinstance(own.get(name, ""), str):
            raise UserError(f"Its {name} is not text.")
    question = own.get("question", "").replace("\r\n", "\n")
    if os.path.isfile(folder / question):  # noqa: PTH113 (this never raises)
        problem = f"Its question, {question}, is the path of a file."
        raise UserError(problem, "Put the text in the cell, or use --prompt-file for all rows.")
    start, end = (_seconds(name, own.get(name), delimiter) for name in ("start", "end"))
    return Item(
        own["file"],
        (_locate(folder, own["file"]),),
        row=number,
        question=question,
        start=start,
        end=end,
        expected=own.get("answer"),
        columns=columns,
    )


def _locate(folder: Path, name: str) -> Path:
    """Windows writes backslashes, and macOS may write an accent apart from its letter."""
    portable = name.replace("\\", "/")
    spellings = (name, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD")))
    return next(filter(os.path.exists, map(folder.joinpath, spellings)), folder / portable)


def _seconds(name: str, value: Any, delimiter: str) -> float | None:
    if value is None:
        return None
    written = value
    if isinstance(value, str):
        # A spreadsheet saves semicolons where its decimal mark is a comma.
        usual_decimal = "," if delimiter == ";" else "."
        if (short := _ONE_GROUP.fullmatch(value)) and short[1] != usual_decimal:
            either = " or ".join(value.replace(short[1], mark) for mark in (usual_decimal, ""))
            raise UserError(f"Its {name}, {value}, may mean {either}.", "Write one of those.")
        if not short and (grouped := _GROUPED.fullmatch(value)):
            written = value.replace(grouped[1], "")
        written = written.replace(",", ".")
    if (seconds := as_seconds(written)) is None:
        raise UserError(f"Its {name}, {value!r}, is not a time such as 90, 2.5 or 1:30.")
    return seconds
