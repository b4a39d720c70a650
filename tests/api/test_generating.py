import json
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cosmos_demo
from cosmos_demo import Session, UserError
from cosmos_demo.cli import main
from cosmos_demo.engines.detect import detect_hardware
from cosmos_demo.examples import EXAMPLES

QUICK = {"size": (32, 32), "steps": 1, "seed": 1}


@pytest.mark.slow
def test_it_makes_what_the_command_makes_and_prints_nothing(capfd, monkeypatch):
    # The command computes in BF16 if this CPU has it.
    monkeypatch.setattr("cosmos_demo.api.session.detect_hardware", detect_hardware)
    result = cosmos_demo.generate("A red cat.", out="a.png", model="pocket", seed=7, steps=2)
    assert capfd.readouterr() == ("", "")
    assert (result.file, result.seed, result.miniature) == (Path("a.png"), 7, True)
    assert "not Cosmos" in result.warnings[0]
    assert result.warnings[1:] == ("Pocket does not know: cat.",)
    main(
        [
            "generate",
            "A red cat.",
            "--out=b.png",
            "--model=pocket",
            "--seed=7",
            "--steps=2",
            "--json",
        ]
    )
    assert json.loads(capfd.readouterr().out).keys() == result.as_dict().keys()
    assert np.array_equal(Image.open("b.png"), result.frames[0])
    assert np.array_equal(Image.open("a.png"), result.frames[0])


@pytest.mark.slow
def test_a_picture_gives_the_same_video_from_a_path_pil_or_an_array(session):
    file = EXAMPLES / "pocket_fall.png"
    with Image.open(file) as picture:
        first, *others = (
            session.generate("It falls.", image=image, out="a.mp4", frames=5, **QUICK)
            for image in (file, picture, np.array(picture))
        )
    assert [each.as_dict()["mode"] for each in others] == ["animate"] * 2
    assert all(np.array_equal(first.frames, each.frames) for each in others)


def test_the_best_takes_frames_come_back_and_a_failed_expansion_is_a_warning(scripted):
    server = scripted()
    server.chat(["No JSON."], *([f"Physics: {score}\nPrompt: 3"] for score in (1, 5, 2)))
    with Session(server=server.url, generator="pocket") as session:
        result = session.generate("A ball.", out="a.png", expand=True, best_of=3, **QUICK)
    assert [take["seed"] for take in result.as_dict()["takes"]] == [2, 3, 1]
    assert (result.seed, result.prompt) == (2, "A ball.")
    assert np.array_equal(Image.open("a-seed-2.png"), result.frames[0])
    assert any("was not expanded" in each for each in result.warnings)


def test_a_dict_is_a_json_prompt(session):
    result = session.generate({"subjects": ["red ball"]}, out="a.png", **QUICK)
    assert json.loads(result.prompt) == {"subjects": ["red ball"]}


def test_the_guardrail_is_on_unless_it_is_turned_off(generator, hub):
    with pytest.raises(UserError, match="No guardrail could run"):
        cosmos_demo.generate("A kite.", out="a.png", model=generator(), **QUICK)
    made = cosmos_demo.generate("A kite.", out="a.png", model=generator(), guardrail=False, **QUICK)
    assert "turned off" in made.guardrail


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"out": "a.gif"}, "not a PNG or an MP4"),
        ({"image": "a.png", "video": "b.mp4"}, "image= or video="),
        ({"out": "a.png", "image": np.zeros((8, 8, 3), np.uint8)}, "for making a video"),
        ({"video": np.zeros((9, 8, 8, 3), np.uint8)}, "no frame rate"),
        ({"mode": "image"}, "does not make a .mp4"),
        ({"mode": "dream"}, "no mode called"),
        ({"size": (32, 32, 3)}, "not a size"),
        ({"frames": "9"}, "frames cannot be '9'"),
        ({"out": "a.png", "frames": "9"}, "for making a video"),
        ({"best_of": 0}, "takes cannot be 0"),
    ],
)
def test_a_mistake_is_a_user_error_and_nothing_is_written(session, keywords, message):
    with pytest.raises(UserError, match=message):
        session.generate("A ball.", **{"out": "a.mp4"} | keywords)
    assert not list(Path().iterdir())


@pytest.mark.slow
def test_ctrl_c_ends_the_work_before_it_returns_and_keeps_the_old_file(steps):
    def interrupt():
        steps.slow_down(0.02)
        signal.raise_signal(signal.SIGINT)

    Path("a.png").write_text("mine")
    steps.before = interrupt
    with pytest.raises(KeyboardInterrupt):
        cosmos_demo.generate("A ball.", out="a.png", model="pocket", steps=100)
    at_return = steps.count
    steps.wait_until_still()
    assert steps.count == at_return < 200
    assert [file.read_text() for file in Path().iterdir()] == ["mine"]
