"""Every command, flag and variable of the release is still taken."""

import argparse
import shlex

import pytest

from cosmos_demo.cli import main

MODEL = "--model m --precision fp8 --backend torch --edge-llm e --server s --server-dialect vllm"
BOTH = f"{MODEL} --generator g --no-guardrail --generator-server s"
ASKING = f"{MODEL} --fps 2 --max-frames 4 --max-tokens 9 --temperature 0 --no-think"
QUESTION = f"{ASKING} --task events --start 1 --at 1:30 --end 2 --scan"
TASKS = ("caption", "events", "locate", "trajectory", "next-action", "safe", "plausible")
COMMAND_LINES = [
    "",
    f"{BOTH} --host h --port 80 --shared --no-browser --auth u:p --mcp --camera c --kiosk --idle 9",
    f"ask clip one two {QUESTION} --json --export e.md",
    *(f"ask clip --task {task}" for task in TASKS),
    f"{BOTH} ask clip question",
    "batch folder --out o",
    f"batch folder question {QUESTION} --out o --parallel 2 --retry-errors",
    "eval",
    f"eval {ASKING} --per-kind 1 --seed 1 --json",
    "generate prompt --out o --image i --preset draft --aspect 1:1 --model g --server s",
    "generate prompt --out o --no-guardrail --backend torch --edge-llm e --reasoner r --best-of 2",
    "generate prompt --out o --frames 5 --fps 2 --steps 2 --guidance 1.5 --shift 1.5 --seed 1",
    "generate prompt --out o --negative-prompt n --sound --approximate --expand --json",
    "generate --prompt-file f --out o --video v --preset quality --size 16x16 --generator g",
    "generate prompt --out o --generator-server s",
    "doctor --smoke",
    f"doctor {BOTH} --assume t4 --json",
    "build",
    "build --model m --precision fp8 --assume t4 --out o",
    "bench --only generate",
    "bench --model m --precision fp8 --generator g --no-guardrail --only ask",
    "quantize --model m --out o --device cpu",
    "prepare",
    f"prepare {BOTH}",
    "space --out o",
    "space --push u/n --hardware h --private",
]
# A value of None is a switch.
VARIABLES = {
    **dict.fromkeys(("no-guardrail", "shared", "no-browser", "mcp", "kiosk")),
    **dict.fromkeys(("model", "generator", "edge-llm", "camera", "host"), "name"),
    **dict.fromkeys(("server", "generator-server"), "http://127.0.0.1:1"),
    "precision": "fp8",
    "backend": "torch",
    "server-dialect": "vllm",
    "port": "80",
    "auth": "user:password",
    "idle": "9",
}


@pytest.fixture
def parse(monkeypatch):
    """What `main` makes of a command line. The command itself is not run."""
    stock, parsed = argparse.ArgumentParser.parse_known_args, []

    def without_running(*arguments, **options):
        namespace, rest = stock(*arguments, **options)
        namespace.run = parsed.append
        return namespace, rest

    def run(line):
        assert main(shlex.split(line)) == 0
        return vars(parsed.pop())

    monkeypatch.setattr(argparse.ArgumentParser, "parse_known_args", without_running)
    return run


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_a_command_line_is_taken(parse, line):
    assert parse(line)


@pytest.mark.parametrize(("flag", "value"), VARIABLES.items())
def test_a_variable_does_what_its_flag_does(parse, monkeypatch, flag, value):
    unset, flagged = parse(""), parse(f"--{flag} {value or ''}")
    monkeypatch.setenv(f"COSMOS_DEMO_{flag.upper().replace('-', '_')}", value or "1")
    assert parse("") == flagged != unset


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.startswith("cosmos-demo ")


def test_each_server_gets_the_key_in_its_own_variable(scripted, video, tmp_path, monkeypatch):
    reasoner, generator = scripted(), scripted("nvidia/Cosmos3-Nano")
    monkeypatch.setenv("COSMOS_DEMO_SERVER_KEY", "one")
    monkeypatch.setenv("COSMOS_DEMO_GENERATOR_SERVER_KEY", "two")
    main(["ask", str(video), "Safe?", "--max-frames", "2", "--server", reasoner.url])
    main(["generate", "A kite", "--out", str(tmp_path / "a.png"), "--server", generator.url])
    for server, key in ((reasoner, "one"), (generator, "two")):
        assert {headers["Authorization"] for _, headers, _ in server.requests} == {f"Bearer {key}"}


def test_the_timeout_variable_is_read(scripted, video, monkeypatch, capsys):
    monkeypatch.setenv("COSMOS_DEMO_SERVER_TIMEOUT", "soon")
    assert main(["ask", str(video), "Safe?", "--server", scripted().url]) == 1
    assert "COSMOS_DEMO_SERVER_TIMEOUT" in capsys.readouterr().err
