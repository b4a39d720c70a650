"""What the release stored opens whole, and gives the same results."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.cli import main
from cosmos_demo.media import read_clip, write_png
from cosmos_demo.results import Gallery, Record
from cosmos_demo.settings import home
from cosmos_demo.workflows.prepare import kiosk_store, timed_on
from tests.release.released import STORED, assert_keeps_keys
from tests.support.generating import frames_of, job

GALLERY = Gallery(STORED / "gallery")
# Oldest first: the pocket model's animation and image, and a tiny random Nano's image and video.
ANIMATION, IMAGE, NANO_IMAGE, NANO_VIDEO = sorted(path.name for path in GALLERY.folder.iterdir())


def psnr(one, other):
    error = np.mean((np.asarray(one, float) - np.asarray(other, float)) ** 2)
    return 10 * np.log10(255**2 / max(error, 1e-9))


def frames_in(entry):
    return np.stack(read_clip(entry.file, fps=entry.record.recipe.fps).frames)


def test_a_gallery_opens_whole():
    assert GALLERY.ids() == [NANO_VIDEO, NANO_IMAGE, IMAGE, ANIMATION]
    for entry in map(GALLERY.get, GALLERY.ids()):
        stored = json.loads((entry.folder / "record.json").read_text())
        recipe = entry.record.recipe
        assert {key: entry.record.as_dict()[key] for key in stored} == stored
        assert (recipe.prompt, recipe.seed) == (stored["prompt"], stored["seed"])
        assert frames_in(entry).shape == (recipe.frames, recipe.height, recipe.width, 3)
        assert entry.poster.is_file()
    assert GALLERY.get(ANIMATION).start()[0].shape == (128, 128, 3)


def test_a_picture_carries_its_record():
    entry = GALLERY.get(IMAGE)
    with Image.open(entry.file) as picture:
        assert Record.parse(picture.text["Comment"]) == entry.record


def test_a_records_settings_make_the_same_picture_again(tmp_path):
    entry, out = GALLERY.get(IMAGE), tmp_path / "again.png"
    stored = entry.record.as_dict()
    settings = ("model", "negative_prompt", "steps", "guidance", "shift", "seed")
    flags = [f"--{name.replace('_', '-')}={stored[name]}" for name in settings]
    assert main(["generate", stored["prompt"], *flags, "--out", str(out)]) == 0
    # A CPU may compute in BF16 or FP32.
    assert psnr(read_clip(out).frames, frames_in(entry)) > 30


def test_a_recipe_for_nano_makes_the_same_pixels_again(manager, generator):
    """Random weights answer to every token, so a changed template or system prompt shows."""
    entry = GALLERY.get(NANO_IMAGE)
    again = frames_of(manager, generator(), replace(job(), recipe=entry.record.recipe))
    assert psnr(again, frames_in(entry)) > 60


@pytest.mark.slow
def test_a_batch_goes_on(reasoner, tmp_path):
    clips, out, model = tmp_path / "clips", tmp_path / "rows.jsonl", reasoner("qwen3_vl", "New")
    clips.mkdir()
    for name in ("answered.png", "broken.mp4", "new.png"):
        write_png(clips / name, np.zeros((32, 32, 3), np.uint8))
    before = (STORED / "batch.jsonl").read_text()
    for old, new in (("/clips", clips.resolve()), ("/models/tiny-qwen3_vl", model)):
        before = before.replace(json.dumps(old), json.dumps(str(new)))
    out.write_text(before)
    command = ["batch", str(clips), "What is it?", "--model", str(model), "--out", str(out)]

    def rows():
        return {row["file"]: row for row in map(json.loads, out.read_text().splitlines())}

    assert main(command) == 0
    assert out.read_text().startswith(before)
    assert len(out.read_text().splitlines()) == 3
    assert_keeps_keys("batch", rows()["new.png"])
    assert "error" in rows()["broken.mp4"]

    (clips / "new-and-broken.mp4").touch()
    assert main([*command, "--retry-errors"]) == 0
    assert_keeps_keys("batch error", rows()["new-and-broken.mp4"])
    assert [rows()[name]["answer"] for name in ("answered.png", "broken.mp4")] == ["Old", "New"]


def test_a_kiosks_recordings_are_read_whole(manager):
    shutil.copytree(STORED / "kiosk", home() / "kiosk")
    stored, store = json.loads((STORED / "kiosk/prepared.json").read_text()), kiosk_store()
    prepared = store.read()
    assert (prepared.created, prepared.seconds) == (stored["created"], stored["seconds"])
    assert [(each.example, each.question, each.answer, each.line) for each in prepared.answers] == [
        tuple(each.values()) for each in stored["answers"]
    ]
    assert prepared.results == stored["results"]
    assert all(store.gallery.get(name).file.is_file() for name in prepared.results.values())
    # Its times are used only while this text is the same.
    assert prepared.generator == timed_on(manager, manager.generator("pocket"))
