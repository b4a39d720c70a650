import json

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.cli import main
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import read_clip


@pytest.fixture
def generate(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model="pocket"):
        status = main(["generate", *map(str, arguments), "--model", str(model)])
        return status, *capsys.readouterr()

    return run


@pytest.mark.slow
def test_an_image_is_labelled_and_its_seed_makes_it_again(generate):
    status, out, err = generate("A green square.", "--out", "new/first.png", "--json")
    record = json.loads(out)
    assert (status, record["miniature"], record["backend"]) == (0, True, "fake-quant")
    assert "It is not Cosmos" in err
    red, green, _ = np.array(Image.open(record["file"])).max(axis=(0, 1))
    assert green > 190 > red
    assert generate("A green square.", "--out", "b.png", "--seed", record["seed"])[1] == "b.png\n"
    assert np.array_equal(Image.open("b.png"), Image.open(record["file"]))


@pytest.mark.slow
def test_a_picture_is_animated_and_the_clip_continued(generate):
    picture = EXAMPLES / "pocket_fall.png"
    generate("It falls.", "--image", picture, "--out", "fall.mp4")
    generate("It slides left.", "--video", "fall.mp4", "--out", "more.mp4", "--frames", 33)
    fall, more = (np.array(read_clip(name, 16).frames, int) for name in ("fall.mp4", "more.mp4"))
    assert (len(fall), len(more)) == (17, 33)
    assert np.abs(fall[0] - np.array(Image.open(picture))).mean() < 4
    assert np.abs(more[4] - fall[-1]).mean() < np.abs(more[-1] - fall[-1]).mean() / 2


def test_a_job_file_is_refused_by_its_path_and_by_its_text(generate, tmp_path):
    (tmp_path / "job.yaml").write_text("model_mode: text2image\nprompt: A red ball.\n")
    for given, message in (([], "use --prompt-file"), (["--prompt-file"], "is a job file")):
        status, _, err = generate(*given, "job.yaml", "--out", "a.png")
        assert (status, message in err) == (1, True)


def test_a_picture_is_not_dropped_for_a_clip(generate, capsys):
    with pytest.raises(SystemExit):
        generate("Rain.", "--image", "look.png", "--video", "a.mp4", "--out", "b.mp4")
    assert "--video: not allowed with argument --image" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_prompt_file_is_read_as_editors_save_it(generate, tmp_path, encoding):
    (tmp_path / "prompt.json").write_bytes('{\r\n"a": "red é"\r\n}\r\n'.encode(encoding))
    _, out, _ = generate("--prompt-file", "prompt.json", "--out", "a.png", "--steps", 1, "--json")
    assert json.loads(out)["prompt"] == '{\n"a": "red é"\n}'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "a.gif"], "not a PNG or an MP4"),
        (["--out", "a.png", "--frames", 9], "--frames is for making a video"),
        (["--out", "a.png", "--image", "b.png"], "start from is for making a video"),
        (["--out", "new/a.mp4", "--frames", 10], "9 or 13"),
        (["--out", "a.mp4", "--image", "gone.png"], "gone.png"),
        (["--out", "old.mp4", "--video", "old.mp4"], "would be lost"),
        (["--out", "a.png", "--size", "100x100"], "multiples of 16"),
        (["--out", "a.png", "--negative-prompt", "old.mp4"], "is the path of a file"),
        (["--out", "a.png", "--tensor-cores", "fp8"], "CPU has no FP8 tensor cores"),
        (["--out", "a.mp4", "--video", "old.mp4", "--control", "edge="], "names no file"),
        (["--out", "a.png", "--size", "big"], "not a size"),
        (["--out", "old.mp4/a.png"], "Nothing can be written"),
        (["--out", "a.png", "--backend", "torch"], "which has fake-quant NVFP4"),
    ],
)
def test_a_user_error_is_one_line_and_no_file_is_touched(generate, tmp_path, arguments, message):
    (tmp_path / "old.mp4").write_text("mine")
    status, out, err = generate("A ball.", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("switch", "status"), [("1", 0), ("off", 1)])
def test_the_guardrail_is_off_only_on_a_clear_word(
    generate, generator, hub, monkeypatch, switch, status
):
    monkeypatch.setenv("COSMOS_DEMO_NO_GUARDRAIL", switch)
    found, _, err = generate("A kite.", "--out", "a.png", "--size", "32x32", model=generator())
    assert found == status
    assert ("the guardrail was turned off" if status == 0 else "No guardrail could run") in err


@pytest.mark.slow
def test_quantize_reports_size_and_error_and_its_output_generates(generate, generator, capsys):
    dense = generator(kind="edge", num_hidden_layers=1, hidden_size=32)
    assert main(["quantize", "--model", str(dense), "--out", "packed"]) == 0
    report = capsys.readouterr().out
    assert all(word in report for word in ("13 Linears", "× smaller", "Weight error", "dB PSNR"))
    options = ("--out", "a.png", "--size", "32x32", "--no-guardrail", "--json")
    assert json.loads(generate("A kite.", *options, model="packed")[1])["backend"] == "fake-quant"
    assert main(["quantize", "--model", "packed", "--out", "twice"]) == 1
    assert "already in NVFP4" in capsys.readouterr().err
