import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.backends.server.omni_request import video_request
from cosmos_demo.catalog.modes import MODES, Mode
from cosmos_demo.cli import main
from cosmos_demo.errors import UserError
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.results import Gallery
from cosmos_demo.workflows.generate import GenerateWorkflow
from tests.support.asking import write_ramp
from tests.support.generating import job, make


@pytest.fixture
def new_mode(monkeypatch):
    """A row and a module, for a mode that starts from 9 frames. Gives its pipeline calls."""
    calls = []

    def call_pipeline(pipeline, job, **arguments):
        calls.append(job)
        return pipeline(image=Image.fromarray(job.start[0]), **arguments)

    module = SimpleNamespace(call_pipeline=call_pipeline, server_inputs=lambda job: {"back": 9})
    monkeypatch.setitem(sys.modules, "cosmos_demo.models.generators.modes.retake", module)
    monkeypatch.setitem(MODES, "retake", Mode("retake", "Retake", "retake", start_frames=9))
    return calls


@pytest.mark.slow
def test_the_command_offers_a_new_mode(new_mode, tmp_path, capsys):
    clip, out = write_ramp(tmp_path / "ramp.mp4", 1, fps=16), tmp_path / "out.mp4"
    flags = f"--model pocket --mode retake --size 32x32 --steps 1 --video {clip} --out {out} --json"
    assert main(["generate", "A ball.", *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out)["mode"] == "retake"
    assert [len(each.start) for each in new_mode] == [9]


def test_the_checks_and_the_gallery_follow_a_new_modes_row(new_mode, manager, tmp_path):
    workflow, clip = GenerateWorkflow(manager), write_ramp(tmp_path / "ramp.mp4", 1, fps=16)
    result = make(workflow, "pocket", start=clip, mode="retake")
    gallery = Gallery(tmp_path / "gallery")
    assert np.array_equal(gallery.get(gallery.add(result).id).start(), result.start)
    with pytest.raises(UserError, match="Ask for 13 or more"):
        make(workflow, "pocket", start=clip, mode="retake", frames=9)
    with pytest.raises(UserError, match="retake mode needs a clip"):
        make(workflow, "pocket", start=EXAMPLES / "pocket_fall.png", mode="retake")
    with pytest.raises(UserError, match="nothing to start from"):
        make(workflow, "pocket", mode="retake")


def test_a_server_gets_a_new_modes_inputs(new_mode):
    fields, uploads = video_request("any", job("retake"))
    assert (fields["back"], uploads) == ("9", [])


def test_animating_a_clip_starts_from_its_last_frame(manager, tmp_path):
    clip = write_ramp(tmp_path / "ramp.mp4", 10)
    result = make(GenerateWorkflow(manager), "pocket", start=clip, mode="animate", frames=5)
    assert [round(frame.mean() / 2) for frame in result.start] == [10]
