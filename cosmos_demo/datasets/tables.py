"""The rows of a CSV or a JSON Lines file, each with the number that its user sees."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from cosmos_demo.errors import UserError

Rows = list[tuple[int, dict[str, Any]]]

_DELIMITERS = ",;\t|"
_ROWS_TO_SEARCH = 50


@dataclass(frozen=True)
class Table:
    rows: Rows
    delimiter: str = ""
    notes: tuple[str, ...] = ()


def read_json_lines(file: Path) -> Rows:
    rows = []
    for number, line in enumerate(io.StringIO(read_text(file), newline=None), start=1):
        if not line.strip():
            continue
        cells, why = None, ""
        try:
            cells = json.loads(
                line.rstrip(), parse_constant=_constant, object_pairs_hook=unique_keys
            )
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError):
                why = f" at column {error.colno}: {error.msg}"
        except UserError as error:
            problem = f"Line {number} of {file} cannot be used. {error.problem}"
            raise UserError(problem, error.remedy) from None
        if not isinstance(cells, dict):
            problem = f"Line {number} of {file} is not a JSON object{why}."
            raise UserError(problem, "Write one whole object on each line.")
        rows.append((number, cells))
    return rows


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `json.loads`, which would keep only the last of two values."""
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise UserError(f"It has the key {twice[0]!r} twice.", "Keep one of the two.")
    return dict(pairs)


def _constant(name: str) -> str | None:
    """Python writes an empty cell of a data frame as NaN."""
    return None if name == "NaN" else name


def read_csv(file: Path, required: str) -> Table:
    """The header is the first row that names the column `required`, and shows the delimiter."""
    text = read_text(file)
    header_row, delimiter = _find_header(file, text, required)
    records = _records(file, text, delimiter)
    *above, (_, header) = islice(records, header_row)
    names = [name.strip() for name in header]
    counts = Counter(name.casefold() for name in names if name)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise UserError(f"{file} has two columns called {twice[0]!r}.", "Rename one.")
    rows = []
    for number, record in records:
        cells = [cell.strip() for cell in record]
        # Tables that were joined end to end repeat their header.
        if not any(cells) or cells == names:
            continue
        if any(cells[len(names) :]):
            raise UserError(
                f"Row {number} of {file} has more cells than its header.",
                f"Put quotes around a cell that holds {delimiter!r}, or name the column.",
            )
        named = enumerate(zip_longest(names, cells, fillvalue=""), start=1)
        rows.append((number, {name or f"column {at}": c for at, (name, c) in named if name or c}))
    titled = any(cell.strip() for _, record in above for cell in record)
    note = f"The header of {file.name} is in row {header_row}. What is above it is not read."
    return Table(rows, delimiter, (note,) if titled else ())


def _find_header(file: Path, text: str, required: str) -> tuple[int, str]:
    found = []
    for delimiter in _DELIMITERS:
        records = islice(_reader(text, delimiter), _ROWS_TO_SEARCH)
        with suppress(csv.Error):
            found += [
                (-len(record), number, delimiter)
                for number, record in enumerate(records, start=1)
                if required in (cell.strip().casefold() for cell in record)
            ]
    if not found:
        first = text.strip().partition("\n")[0].strip()[:100]
        raise UserError(
            f"{file} has no column called {required!r}. It begins: {first!r}.",
            "Name the columns in its first row.",
        )
    _, number, delimiter = min(found)
    return number, delimiter


def _reader(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _records(file: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Strictly, or a quote that is never closed would swallow the rows after it. That also
    # refuses spaces after a closing quote, which people type to line up columns.
    tidy = re.sub(rf'(?<!")("(?:"")*) +(?=[{re.escape(delimiter)}\r\n]|\Z)', r"\1", text)
    lines = io.StringIO(tidy, newline="")
    records, number = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    try:
        for number, record in enumerate(records, start=1):
            yield number, record
    except csv.Error as error:
        raise UserError(
            f"Row {number + 1} of {file} cannot be read: {error}.",
            'Close its quotes, and write a quote inside a quoted cell as "".',
        ) from None


def read_text(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"Line {line} of {file} is not UTF-8 text.",
            "Save it as UTF-8. In a spreadsheet, choose “CSV UTF-8”.",
        ) from None
