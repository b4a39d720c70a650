import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmos_demo.errors import UserError
from cosmos_demo.workflows.jobs.fields import JobFields, parse_fields
from cosmos_demo.workflows.jobs.files import read_jobs

JOBS = [{"name": "007", "prompt": "no", "aspect_ratio": "16:9", "seed": 0}, {"prompt": "Bay #3"}]
YAML = "name: 007\nprompt: no\naspect_ratio: 16:9  # wide\nseed: 0\n---\nprompt: 'Bay #3'\n"


def read(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_jobs(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(JOBS, indent=2)),
        ("a.JSONL", "\ufeff" + "\r\n\r\n".join(map(json.dumps, JOBS))),
        ("a.yaml", yaml.safe_dump(JOBS)),
        ("a.yml", YAML),
    ],
)
def test_every_form_gives_the_jobs_as_they_were_written(tmp_path, name, content):
    jobs = read(tmp_path, name, content)
    assert [job.fields for job in jobs] == JOBS
    assert [job.default_name for job in jobs] == ["a_0", "a_1"]


def test_yaml_jobs_can_share_fields(tmp_path):
    jobs = read(tmp_path, "a.yaml", "- &a {prompt: x, enable_sound: yes}\n- {<<: *a, prompt: y}")
    assert parse_fields(jobs[1].fields) == JobFields(prompt="y", enable_sound=True)


def test_a_line_keeps_its_name_wherever_it_moves(tmp_path):
    first = read(tmp_path, "a.txt", "A kite.\n\n# Wet ones\n#1 fan in ../雨\rA kite.\n")
    second = read(tmp_path, "b.txt", "New.\n#1 fan in ../雨\r\n A kite. ")
    assert [job.fields["prompt"] for job in first] == ["A kite.", "#1 fan in ../雨", "A kite."]
    kite, fan, again = (job.default_name for job in first)
    assert [job.default_name for job in second[1:]] == [fan, kite]
    assert (again, fan[:-7]) == (f"{kite}-2", "1-fan-in-雨")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", '{"prompt": "a"}\n{"prompt": "b"}', "line 2, column 1.*jsonl"),
        ("a.json", '{"prompt": "a", "prompt": "b"}', "'prompt' twice"),
        ("a.json", "[]", "no jobs"),
        ("a.jsonl", '{"prompt": "a"}\n{"prompt": "b",}', "Line 2 .* at column 1[56]"),
        ("a.yaml", "prompt: a\nedge:\nseed: 1", "line 2: edge has nothing.*edge: {}"),
        ("a.txt", "- prompt: a\n- prompt: b", "End its name in"),
        ("a.txt", '[\n "A kite",\n "A boat"\n]', r"Line 1 .* only '\['"),
        ("a.txt", "A kite\n---\nA boat", "Line 2 .* only '---'"),
        ("a.yaml", "prompt: a\nname: x\nprompt: b", "line 3: prompt is given twice"),
        ("a.yaml", "- prompt: Bay #3 at night", "#3 and what follows"),
        ("a.yaml", "prompt: !!python/name:os.getcwd", "line 1"),
        ("a.txt", '{"name": "a", "prompt": "b"}\n', "End its name in"),
        ("a.txt", "A kite".encode("utf-16-le"), "UTF-8"),
        ("a.txt", "# Nothing\n", "no jobs"),
        ("a.csv", "prompt\nA kite", "not a job file"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(tmp_path, name, content, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"steps": 3, "guidnce": 2}, "'steps'. Did you mean num_steps.*mean guidance"),
        ({"guidance_interval": [0, 9], "normalize_cfg": True}, "guidance_interval.*normalize_cfg"),
        ({"model_mode": "image2image"}, "no model_mode 'image2image'"),
        ({"seed": True, "fps": "fast"}, "fps cannot be 'fast'.*seed cannot be True"),
        ({"edge": {"mask_path": "m"}, "seg": "s.mp4"}, "'edge.mask_path'.*seg cannot be"),
        ({"edge": {"weight": 0}, "show_input": "Yes"}, "show_input.*edge.weight cannot be 0"),
        ({"prompt": "a", "prompt_path": "b"}, "both prompt and prompt_path"),
        ({"subjects": [], "resolution": {"W": 1}}, "JSON prompt, and not a job"),
        ("A kite", "not a set of fields"),
    ],
)
def test_each_field_that_cannot_be_honoured_is_named(fields, words):
    with pytest.raises(UserError, match=words):
        parse_fields(fields)


def test_the_values_that_change_nothing_are_accepted(tmp_path):
    [job] = read(tmp_path, "a.yaml", "normalize_cfg: False\nshow_input: no\nedge: null\nblur: {}")
    assert list(parse_fields(job.fields).controls) == ["blur"]
    usual = {"guidance_interval": None, "normalize_cfg": False, "num_conditional_frames": 1}
    assert parse_fields(usual | {"model": "", "resolution": 480}) == JobFields(resolution="480")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1 ", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("weight"), inner),
    max_leaves=3,
)


@settings(max_examples=60)
@given(st.dictionaries(st.sampled_from([*JobFields.model_fields, 3]), VALUES, max_size=3))
def test_any_fields_are_read_or_refused(fields):
    with suppress(UserError):
        assert parse_fields(fields).model_fields_set == {k for k in fields if fields[k] is not None}


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*"{}[]:,-#&*?!|>\"'\n \t1a", "prompt", "<<", "---"])).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    for suffix in ("json", "yaml", "txt"):
        with suppress(UserError):
            jobs = read(tmp_path_factory.getbasetemp(), f"any.{suffix}", text)
            assert all(Path(job.default_name).name == job.default_name for job in jobs)
