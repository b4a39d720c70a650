import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosmos_demo.catalog.placeholders import fill, placeholders
from cosmos_demo.errors import UserError
from cosmos_demo.workflows.prompt_file import Prompts, gather_prompts

YAML = """\
# A comment.
system_prompt: |
  You watch a {place}.
user_prompt: |
  Find the {object_name} in the café.
  Reply as {"box": {"x": 1}} or \\boxed{answer}.
sampling_params:
  temperature: 0.2
  max_tokens: 99
  repetition_penalty: 1.0
"""
VALUES = {"object_name": "cup {place}", "place": "kitchen"}


def gather(file, content, values=VALUES, **options):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return gather_prompts([], options, file, values)


@pytest.mark.parametrize("name", ["a.yaml", "a.YML", "a.yaml.txt"])
@pytest.mark.parametrize("saved", [YAML, "\ufeff" + YAML.replace("\n", "\r\n")], ids=["lf", "crlf"])
def test_nvidias_yaml_is_read_and_only_its_placeholders_are_filled(tmp_path, name, saved):
    assert gather(tmp_path / name, saved, temperature=0, max_tokens=None) == Prompts(
        ['Find the cup {place} in the café.\nReply as {"box": {"x": 1}} or \\boxed{answer}.\n'],
        {"system": "You watch a kitchen.", "temperature": 0, "max_tokens": 99},
    )


def test_plain_text_is_the_question_even_where_it_looks_like_yaml(tmp_path):
    assert gather(tmp_path / "a.txt", "Task: {x}\n- a", {"x": 1}).questions == ["Task: 1\n- a"]


@pytest.mark.parametrize(
    ("content", "values", "message"),
    [
        (YAML, {}, "no value for {object_name}, {place}.*--set object_name="),
        (YAML, VALUES | {"objet": 1}, "no {objet} to fill.*object_name"),
        ("user_promt: Hi", {}, "the key 'user_promt'"),
        ("user_prompt: a\nuser_prompt: b", {}, "same key twice"),
        ("user_prompt: a\n\tb: c", {}, "not valid YAML at line 2"),
        ("user_prompt: {object_name}", {}, "user_prompt is not text"),
        ("user_prompt: Is bay #3 clear?", {}, "“#3 clear\\?”.*comment"),
        ("user_prompt: !!python/name:os.getcwd", {}, "not valid YAML"),
        ("user_prompt: a\nsampling_params: {n: 3}", {}, "sets n to 3"),
        ("user_prompt: a\nsampling_params: 3", {}, "sampling_params is not"),
        ("What happens?", {}, "no user_prompt key"),
        ("# Nothing", {}, "holds no prompt"),
        ("user_prompt: café".encode("cp1252"), {}, "not text in UTF-8"),
        ("user_prompt: a".encode("utf-16-le"), {}, "not text in UTF-8"),
        ("a" * 300_000, {}, "too long"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_refused_with_its_fault(tmp_path, content, values, message):
    with pytest.raises(UserError, match=message):
        gather(tmp_path / "a.yaml", content, values)


def test_placeholders_stay_for_a_data_sets_rows_and_in_typed_questions(tmp_path):
    (file := tmp_path / "a.txt").write_text("{task} with {arm}")
    assert gather_prompts([], {}, file, {"arm": "A"}, per_row=True).questions == ["{task} with A"]
    assert gather_prompts(["Say {x}"], {}, None, {}).questions == ["Say {x}"]


@pytest.mark.parametrize(
    ("name", "flag"), [("a.txt", "--prompt-file"), ("a.json", "--schema"), ("a.mp4", "--also")]
)
def test_a_question_that_is_a_files_path_names_the_right_flag(tmp_path, name, flag):
    (tmp_path / name).touch()
    with pytest.raises(UserError, match=f"path of a file.*{flag}"):
        gather_prompts([str(tmp_path / name)], {}, None, {})
    for question in (str(tmp_path), "a" * 5000, "a\0b", "~nobody-at-all/a"):
        assert gather_prompts([question], {}, None, {}).questions == [question]


def test_a_second_folder_of_frames_is_not_taken_for_a_question(tmp_path):
    for name in ("1.png", "2.png"):
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=r"folder of frames.*--also"):
        gather_prompts([str(tmp_path)], {}, None, {})


@given(st.text('{}"x: \n\\', max_size=12), st.text(max_size=4))
def test_filling_changes_nothing_but_the_placeholder(text, value):
    assert fill(text, {"x": value}) == text.replace("{x}", value)
    assert ("x" in placeholders(text)) == ("{x}" in text)
