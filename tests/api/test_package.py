import argparse
import inspect
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cosmos_demo
from cosmos_demo.api.keywords import AskKeywords, GenerateKeywords
from cosmos_demo.cli import ask, generate
from cosmos_demo.examples import EXAMPLES
from tests.support.asking import THOUGHT, write_ramp
from tests.support.scripted_server import HANG
from tests.support.snippets import DOCS, run_snippets

# These are arguments, methods of the result, or other spellings of a keyword.
NO_KEYWORD = {"help", "json", "export", "prompt_file", "at", "generator", "generator_server"}
# These belong to `generate_jobs`.
NO_KEYWORD |= {"jobs", "keep_above", "parallel"}


def python(program):
    return subprocess.run(
        [sys.executable, "-c", program], cwd=DOCS.parent, capture_output=True, text=True, timeout=90
    )


@pytest.mark.slow
def test_importing_it_loads_no_heavy_library():
    heavy = "print(sorted({'torch', 'numpy', 'av', 'gradio'} & set(sys.modules)))"
    ran = python(f"import sys, cosmos_demo; {heavy}; cosmos_demo.Session(); {heavy}")
    assert ran.stdout.splitlines() == ["[]", "['av', 'numpy']"], ran.stderr


def test_no_submodule_can_replace_a_public_name():
    submodules = {each.name for each in pkgutil.iter_modules(cosmos_demo.__path__)}
    assert not submodules & set(cosmos_demo.__all__)
    assert all(callable(getattr(cosmos_demo, name)) for name in cosmos_demo.__all__)
    assert set(cosmos_demo.__all__) <= set(dir(cosmos_demo))
    assert Path(cosmos_demo.__file__).with_name("py.typed").exists()


@pytest.mark.parametrize(
    ("command", "function", "keywords"),
    [(ask, cosmos_demo.ask, AskKeywords), (generate, cosmos_demo.generate, GenerateKeywords)],
)
def test_every_flag_is_a_documented_keyword(command, function, keywords):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    flags = [flag for flag in parser._option_string_actions if flag.startswith("--")]
    names = {flag[2:].removeprefix("no-").replace("-", "_") for flag in flags} - NO_KEYWORD
    assert names <= {*inspect.signature(function).parameters, *keywords.__annotations__}
    page = (DOCS / "python.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.mark.slow
def test_a_program_can_end_with_a_stream_half_read(scripted):
    server = scripted()
    server.chat(["So far, and then ", HANG])
    ran = python(
        f"import cosmos_demo; session = cosmos_demo.Session(server={server.url!r});"
        f"stream = session.stream({str(EXAMPLES / 'dominoes.jpg')!r}, 'What?', think=False);"
        "print(next(stream).kind)"
    )
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "answer\n", "")


@pytest.mark.slow
def test_the_manuals_snippets_run(reasoner, monkeypatch, capsys):
    model = reasoner("qwen3_vl", *THOUGHT)
    monkeypatch.setenv("COSMOS_DEMO_MODEL", str(model))
    write_ramp(Path("drive.mp4"), 5)
    shutil.copy(EXAMPLES / "pocket_still.png", "street.jpg")
    names = run_snippets("python.md", {"Cosmos3-Edge": model.as_posix()})
    assert names["third"].answer == "**Yes**␣go."
    assert names["more"].as_dict()["mode"] == "continue"
    assert {"kite.mp4", "events.md", "more.mp4"} <= {file.name for file in Path().iterdir()}
    assert "“missing.mp4” does not exist" in capsys.readouterr().out
