import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_demo.datasets import read_manifest
from cosmos_demo.errors import UserError

HEADER = "file,question,start,end,answer,site\n"
BODY = 'clips/é.mp4,"Safe, or ""not""?",1.5,90,yes,dock\nclips/é.mp4,,,,,\n'
CLEAN = HEADER + BODY


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifest")
    (folder / "clips").mkdir()
    (folder / "clips/é.mp4").touch()
    return folder


def read(folder, content, name="labels.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(folder / name)


def assert_is_the_clean_one(dataset, folder):
    first, second = dataset.items
    assert first.views == second.views == (folder / "clips/é.mp4",)
    assert (first.question, first.start, first.end) == ('Safe, or "not"?', 1.5, 90)
    assert (first.expected, first.columns) == ("yes", {"site": "dock"})
    assert (second.question, second.start, second.end, second.expected) == ("", None, None, None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";").replace("; or", ", or").replace("1.5", "1,500"),
        CLEAN.replace(",", "\t").replace("\t or", ", or"),
        "Labels for May,,,,,\n,,,,,\n" + CLEAN + ",,,,,\n\n",
        "File , QUESTION,Start,End,Answer\u00a0,site\n" + BODY.replace(',"S', ' , "S'),
        CLEAN.replace('?",', '?"  ,').replace(",,,,,", ""),
        CLEAN.replace("\n", ",,\n").replace("clips/", "clips\\"),
        CLEAN.replace("1.5,90", "00:01.5,0:01:30").replace("é", "e\u0301"),
        CLEAN.replace("1.5,90", '"1,5",90 s') + HEADER,
    ],
)
def test_it_reads_as_spreadsheets_and_people_save_it(folder, saved):
    assert_is_the_clean_one(read(folder, saved), folder)


@pytest.mark.parametrize("written", ["1,250.5", "1.250,5", "1\u00a0250,5", "1250,50", "20:50,5"])
def test_a_time_may_group_its_thousands(folder, written):
    assert read(folder, f'file,end\na,"{written}"').items[0].end == 1250.5


def test_json_lines_read_the_same(folder):
    first = {"File": "clips/é.mp4", "question": 'Safe, or "not"?', "start": 1.5, "end": "1:30"}
    first |= {"answer": "yes", "site": "dock"}
    lines = f'\ufeff{json.dumps(first)}\r\n\r\n{{"file": "clips/é.mp4", "start": NaN, "end": null}}'
    dataset = read(folder, lines, "labels.jsonl")
    assert_is_the_clean_one(dataset, folder)
    assert [item.row for item in dataset.items] == [1, 3]


def test_rows_are_numbered_as_in_a_spreadsheet_and_what_is_not_read_is_said(folder):
    dataset = read(folder, 'May\nfile,question,start_time\na,"Two\nlines",1\n\nb,,2\n')
    assert [item.row for item in dataset.items] == [3, 5]
    assert "header of labels.csv is in row 2" in dataset.notes[0]
    assert "carried along: start_time" in dataset.notes[1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "path,answer\na,yes\n", "no column called 'file'. It begins: 'path,answer'"),
        ("a.csv", "", "no column called 'file'"),
        ("a.csv", HEADER, "has no rows"),
        ("a.csv", "file,Answer,answer\n", "two columns called 'answer'"),
        ("a.csv", "file,question\na,Safe, or not?\n", "Row 2 .* more cells than its header"),
        ("a.csv", 'file,question\na,b\nc,"Safe?\nd,e\n', "Row 3 .* Close its quotes"),
        (
            "a.csv",
            "file,end\n,1\na,soon\na,-1",
            "Row 2: It names no.*\n  Row 3: .*'soon'.*\n  Row 4",
        ),
        ("a.csv", 'file,end\na,"1,500"\n', "Row 2: Its end, 1,500, may mean 1.500 or 1500"),
        ("a.csv", "file;end\na;1.500\n", "may mean 1,500 or 1500"),
        ("a.csv", CLEAN.encode("cp1252"), "Line 2 .* not UTF-8.*“CSV UTF-8”"),
        ("a.csv", CLEAN.encode("utf-16"), "Line 1 .* not UTF-8"),
        ("a.jsonl", '{"file": "a"}\n{"file": \n', "Line 2 .* not a JSON object"),
        ("a.jsonl", '{"file": 3}\n{"file": "a", "end": true}', "Row 1: Its file is not.*\n  Row 2"),
        ("a.xlsx", "PK", "workbook"),
        ("a.mp4", "", "use `cosmos-demo ask`"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_row(folder, name, content, message):
    with pytest.raises(UserError, match=message):
        read(folder, content, name)


def test_missing_files_are_named_and_the_rest_are_counted(folder):
    dataset = read(folder, "file\nclips/é.mp4\n" + "gone.mp4\n" * 7 + "x" * 300)
    with pytest.raises(UserError, match=r"(?s)is\.\n  Row 3: .*gone\.mp4 does not.*are 3 more"):
        dataset.check_files()


TEXT = st.text('ab ,;"\n=é', max_size=8)


@settings(max_examples=60)
@given(st.lists(TEXT, min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_saves_is_read_back(folder, questions, delimiter):
    rows = [("file", "question"), *(("a", question) for question in questions)]
    csv.writer(saved := io.StringIO(), delimiter=delimiter).writerows(rows)
    read_back = [item.question for item in read(folder, saved.getvalue()).items]
    assert read_back == [question.strip() for question in questions]


@settings(max_examples=60)
@given(st.text('a1,;:"\r\n\0{}', max_size=30))
def test_any_text_is_read_or_refused(folder, text):
    with suppress(UserError):
        assert all(item.file for item in read(folder, HEADER + text).items)


def test_a_key_that_comes_twice_is_not_lost(folder):
    with pytest.raises(UserError, match=r"Line 1 of .* the key 'file' twice"):
        read(folder, '{"file": "a.mp4", "file": "b.mp4"}', "labels.jsonl")
