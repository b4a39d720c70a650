"""From a request to files, the gallery and Reproduce. The pixels are tested with the models."""

import json
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cosmos_demo
from cosmos_demo.actions import steering_rows, top_view
from cosmos_demo.catalog.actions import CANVASES, DOMAINS, canvas_for
from cosmos_demo.catalog.generators import EDGE_DENSE, NANO_DENSE, NANO_NVFP4, SUPER_DENSE
from cosmos_demo.cli import main
from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.media import read_clip, write_mp4
from cosmos_demo.media.edges import edge_control
from cosmos_demo.media.memory_frames import memory_frames
from cosmos_demo.profiles import LOCAL, SPACE
from cosmos_demo.results import Gallery, Record
from cosmos_demo.results.plot import plot_actions
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.action_rows import read_rows
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.generate_inputs import prepare_job, with_computed_controls
from cosmos_demo.workflows.recipes import GenerateOptions, make_recipe
from tests.support.generating import HEADS, noise_frames, transfer_job

AV = DOMAINS["av"]
STILL = [0, 0, 0, 1, 0, 0, 0, 1, 0]
PICTURE = noise_frames(1)


def shades(count, size=(48, 32)):
    """Frame n has the shade n."""
    return memory_frames([np.full((size[1], size[0], 3), n, np.uint8) for n in range(count)])


def request(mode, start=PICTURE, model=None, **given):
    names = given.keys() & {"actions", "control_files", "since", "until", "source_fps"}
    inputs = {"source_fps": 10} | {name: given.pop(name) for name in names}
    usual = {"controls": ("edge",)} if mode == "transfer" else {"domain": "av"}
    options = GenerateOptions(**{"prompt": "Rain.", "mode": mode} | usual | given)
    return GenerateRequest(options, model, start, **inputs)


def prepared(mode, model=NANO_DENSE, profile=LOCAL, **given):
    return prepare_job(request(mode, **given), model, profile, RunContext())


@pytest.mark.parametrize(
    ("mode", "given", "message"),
    [
        ("forward", {}, "needs actions to follow"),
        ("forward", {"actions": [STILL] * 70}, "70 actions .* Give 60 or 120 rows.$"),
        ("forward", {"actions": [STILL] * 16}, "Give 60 rows, or set the chunk to 16"),
        ("forward", {"actions": [STILL] * 60, "frames": 9}, "make 61 frames, not 9"),
        ("forward", {"actions": [STILL, STILL[:7]]}, "Action 2 has 7 numbers, and av takes 9"),
        ("forward", {"actions": [[*STILL[:8], float("nan")]]}, "Action 1 holds nan"),
        ("forward", {"actions": STILL}, "Action 1 is 0, and not a row"),
        ("policy", {"actions": [STILL] * 60}, "takes no actions"),
        ("policy", {"frames": 81}, "Ask for 61 or 121"),
        ("policy", {"model": NANO_NVFP4}, "no action heads.*nvidia/Cosmos3-Edge"),
        ("policy", {"model": replace(NANO_DENSE, server="vLLM-Omni")}, "policy mode .* server"),
        ("policy", {"domain": None}, "need a domain.*av, camera_pose"),
        ("policy", {"domain": "libero"}, "no action domain called 'libero'"),
        ("policy", {"domain": "pusht"}, "no usual frame rate"),
        ("policy", {"chunk": 6}, "Ask for 4 or 8"),
        ("policy", {"chunk": 400}, "a chunk of at most 296"),
        ("policy", {"prompt": '{"a": 1}'}, "one plain sentence"),
        ("policy", {"approximate": True}, "cannot skip steps"),
        ("policy", {"sound": True}, "makes no sound"),
        ("policy", {"size": (640, 480), "tier": 256}, "does not fit on tier 256"),
        ("policy", {"model": EDGE_DENSE, "tier": 720}, "too large for Cosmos3-Edge"),
        (
            "video",
            {"start": (), "domain": None, "model": SUPER_DENSE, "size": (1024, 1024)},
            "smaller",
        ),
        ("policy", {"frames": 541, "profile": SPACE}, "limit of 481"),
        ("policy", {"controls": ("edge",)}, "policy mode takes no controls"),
        ("video", {"start": (), "prompt": ""}, "video mode takes no domain.*choose an action"),
        ("inverse", {"start": shades(1)}, "needs a clip"),
        ("inverse", {"start": shades(30)}, "30 frames .* set the chunk to 28"),
        ("transfer", {"controls": ()}, "needs a control"),
        ("transfer", {"controls": ("edge", "edge")}, "given twice"),
        ("transfer", {"controls": (None,)}, "Choose from edge, blur"),
        ("transfer", {"controls": ("depth",)}, "cannot compute the depth control"),
        ("transfer", {"start": ()}, "no clip to compute the edge control from"),
        ("transfer", {"blur_strength": "low"}, "is for the blur control"),
        ("transfer", {"control_files": {"seg": shades(9)}}, "'seg', which is not on"),
        ("transfer", {"start": shades(9), "frames": 13}, "has 9 frames, not 13"),
        ("transfer", {"start": shades(9), "control_files": {"edge": shades(7)}}, "for 7 frames"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_a_remedy(mode, given, message):
    with pytest.raises(UserError, match=message):
        prepared(mode, **given)


def test_a_video_too_long_for_memory_is_refused_before_it_is_read(monkeypatch):
    free = type("Memory", (), {"available": 10 * 5 * 3 * 320 * 192})
    monkeypatch.setattr("psutil.virtual_memory", lambda: free)
    with pytest.raises(UserError, match=r"20 frames of 320×192 .* at most 10 frames"):
        prepared("transfer", start=shades(20))


def test_the_defaults_are_nvidias():
    def usual(mode, *names, **given):
        recipe = make_recipe(request(mode, preset="quality", **given).options, NANO_DENSE)
        return tuple(getattr(recipe, name) for name in ("steps", "guidance", "shift", *names))

    assert usual("policy", "chunk", "fps", "tier", "negative_prompt") == (
        30,
        1,
        10,
        60,
        10,
        480,
        "",
    )
    assert usual("transfer", "control_guidance", "chunk", frames=93) == (50, 3, 10, 1.5, 92)
    wsm = {"controls": ("wsm",), "control_files": {"wsm": PICTURE}}
    assert usual("transfer", "control_guidance", **wsm) == (50, 1, 10, 3)
    both = usual("transfer", "controls", "chunk", controls=("blur", "edge"), frames=121)
    assert both[3:] == (("edge", "blur"), 60)


def test_a_picture_keeps_its_shape_and_always_fits_its_canvas():
    def recipe_for(size, tier):
        return make_recipe(request("policy", tier=tier).options, NANO_DENSE, size)

    wide = recipe_for((1920, 1080), 480)
    assert (wide.width, wide.height) == (832, 464)
    for size in np.random.default_rng(0).integers(1, 2500, (100, 2)).tolist():
        for tier in CANVASES:
            recipe = recipe_for(size, tier)
            width, height = canvas_for((recipe.width, recipe.height), tier)
            assert recipe.width <= min(width, max(16, size[0]))
            assert recipe.height <= min(height, max(16, size[1]))


@pytest.mark.parametrize(
    ("mode", "given", "expected", "warning"),
    [
        ("policy", {}, [0], "first frame"),
        ("policy", {"until": 0.5}, [5], ""),
        ("inverse", {"source_fps": 30, "chunk": 4}, [0, 3, 6, 9, 12, 15], "Only 10 of"),
        ("inverse", {"source_fps": 5, "chunk": 4, "frames": 5}, [0, 0, 1, 1, 2], "some repeat"),
        ("transfer", {"since": 0.3, "until": 0.9}, [3, 4, 5, 6, 7, 8], ""),
        ("transfer", {"source_fps": 59.94, "frames": 4}, [0, 2, 4, 6], ""),
    ],
)
def test_each_mode_takes_the_right_frames(mode, given, expected, warning):
    job, warnings = prepared(mode, start=shades(18), **given)
    assert [frame.max() for frame in job.start] == expected
    assert [each for each in warnings if "meant for" not in each and warning not in each] == []
    assert warning in " ".join(warnings)


def test_doubtful_inputs_get_a_warning():
    _, warnings = prepared("forward", actions=[STILL] * 3 + [[0] * 9], chunk=4, fps=30)
    assert "action 4 are not a rotation" in warnings[0]
    assert "knows av at 10 frames a second, not 30" in warnings[1]
    files = {"edge": shades(9, (32, 32))}
    job, warnings = prepared("transfer", start=shades(9), control_files=files, edge_threshold="low")
    assert job.recipe.edge_threshold is None
    assert ("low, is not used" in warnings[0], "may not line up" in warnings[1]) == (True, True)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(content=JSON.map(lambda value: json.dumps(value).encode()) | st.binary(max_size=12))
def test_any_file_gives_its_own_rows_or_a_refusal(tmp_path_factory, content):
    (file := tmp_path_factory.getbasetemp() / "rows.json").write_bytes(content)
    try:
        rows = read_rows(file, DOMAINS["pusht"])
    except UserError:
        return
    assert np.isfinite(rows).all()
    assert np.array_equal(rows, np.float32(json.loads(content)).reshape(-1, 2))


def test_steering_adds_up_to_the_path_that_is_plotted():
    assert steering_rows(0, 0, AV).tolist() == [STILL]
    assert steering_rows(1, 0, AV)[0, 2] == pytest.approx(1.35)
    # A quarter of a circle to the right, with a radius of 10 m.
    rows = steering_rows(np.full(60, np.pi * 5 / 60), np.pi / 2 / 60, AV)
    assert top_view(rows, AV)[-1] == pytest.approx([10, 10], abs=0.01)
    picture = plot_actions(rows, AV, 10, "av")
    start, end = (
        np.argwhere((picture == colour).all(axis=2)).mean(axis=0)
        for colour in ([37, 99, 235], [234, 88, 12])
    )
    up, right = start[0] - end[0], end[1] - start[1]
    assert right == pytest.approx(up, rel=0.05)
    assert right > 300


def test_stop_ends_the_computing_of_a_control():
    job, stop = transfer_job(("blur",), blur_strength="medium"), threading.Event()
    run = RunContext(lambda event: stop.set(), stop)
    with pytest.raises(Stopped):
        with_computed_controls(replace(job, start=noise_frames(5), controls={}), run)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "given"),
    [
        ("forward", {"actions": steering_rows([1 / 3] * 8, 0.1, AV)}),
        ("inverse", {"start": memory_frames(noise_frames(6))}),
        (
            "transfer",
            {
                "start": memory_frames(noise_frames(6)),
                "controls": ("depth", "blur"),
                "control_files": {"depth": memory_frames(noise_frames(6, seed=1))},
            },
        ),
    ],
)
def test_the_gallery_keeps_all_that_reproduce_needs(
    generator, manager, small_canvas, tmp_path, mode, given
):
    def make(asked):
        made = []
        list(GenerateWorkflow(manager, guardrail=False).generate(asked, made.append))
        return made[0]

    model, gallery = str(generator(**HEADS)), Gallery(tmp_path / "gallery")
    first = make(request(mode, model=model, size=(48, 32), chunk=4, steps=1, **given))
    entry = gallery.get(gallery.add(first).id)
    again = make(GenerateRequest.repeating(entry, model))
    assert again.record.recipe == first.record.recipe
    assert np.array_equal(again.frames, first.frames)
    assert np.array_equal(again.actions, first.actions)
    if mode == "forward":
        assert np.array_equal(read_clip(entry.last_frame).frames[0], first.frames[-1])
    if mode == "transfer":
        for file in (entry.file, entry.source, *entry.control_files.values()):
            assert np.shape(read_clip(file, fps=10).frames) == (6, 32, 48, 3)
    inputs = {"forward": "result.actions.json", "inverse": "clip.mkv", "transfer": "depth.mkv"}
    file = entry.folder / inputs[mode]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(UserError, match="damaged"):
        GenerateRequest.repeating(entry, model)
    with pytest.raises(ValueError, match="not a record"):
        Record.parse(json.dumps(first.record.as_dict() | {"controls": ["../other"]}))


@pytest.mark.slow
def test_the_command_and_python_pass_each_other_actions_and_controls(
    generator, small_canvas, tmp_path, monkeypatch, capsys
):
    def command(flags):
        usual = f"--model {generator(**HEADS)} --no-guardrail --steps 1 --seed 1 --size 48x32"
        status = main(["generate", *flags.split(), *usual.split(), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    monkeypatch.chdir(tmp_path)
    write_mp4(tmp_path / "in.mp4", [(n / 10, frame) for n, frame in enumerate(noise_frames(5))])
    inverse = command("--action inverse --domain umi --fps 10 --chunk 4 --video in.mp4 --out a.mp4")
    assert (inverse["actions_file"], inverse["plot_file"]) == ("a.actions.json", "a.actions.png")
    assert read_clip(inverse["plot_file"]).frames[0].std() > 0
    transfer = command("Rain. --video in.mp4 --control edge --edge-threshold high --out b.mp4")
    assert transfer["control_files"] == {"edge": "b.control-edge.mp4"}
    assert "would be lost" in command("Rain. --control edge=b.mp4 --out b.mp4")
    assert "one plain sentence" in command("--action policy --image in.mp4 --expand --out c.mp4")

    usual = {"steps": 1, "size": (48, 32), "video": "in.mp4", "out": "c.mp4"}
    with cosmos_demo.Session(generator=generator(**HEADS), guardrail=False) as session:
        rows = tmp_path / "a.actions.json"
        forward = session.generate(action="forward", domain="umi", actions=rows, chunk=4, **usual)
        both = session.generate("Rain.", control={"seg": "b.mp4", "edge": None}, **usual)
    assert np.array_equal(forward.actions, np.float32(json.loads(rows.read_text())))
    assert list(both.controls) == ["edge", "seg"]
    source = read_clip("in.mp4", fps=10).frames
    assert np.array_equal(both.controls["edge"], [edge_control(each, "medium") for each in source])
