import json
import os
from contextlib import suppress
from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cosmos_demo.errors import UserError
from cosmos_demo.media import Sound, read_clip
from cosmos_demo.recipe import Recipe
from cosmos_demo.results import Gallery, Record, Result, write_result

RECIPE = Recipe("animate", "<b>é</b>", "", 32, 16, 5, 10, 2, 1.5, 3, seed=4)
RECORD = Record(
    RECIPE, "/my/model", "model", False, "torch", "bf16", "bf16", "CPU", 1, False, "", False, ""
)


def result(mode="animate", frames=5, sound=None):
    pixels = np.random.default_rng(0).integers(0, 256, (frames, 16, 32, 3), dtype=np.uint8)
    record = replace(RECORD, recipe=replace(RECIPE, mode=mode, frames=frames))
    return Result(record, pixels, sound, tuple(pixels[:1]) if mode == "animate" else ())


def test_results_come_back_whole_and_newest_first(tmp_path):
    video, image = (Gallery(tmp_path).add(each) for each in (result(), result("image", 1)))
    reopened = Gallery(tmp_path)
    assert [reopened.get(name) for name in reopened.ids()] == [image, video]
    assert np.array_equal(video.start(), result().start)
    assert np.array_equal(Image.open(image.file), result("image", 1).frames[0])
    assert read_clip(video.file, fps=10).times == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])


def test_files_carry_their_record_without_local_paths(tmp_path):
    write_result(tmp_path / "a.png", result("image", 1))
    write_result(tmp_path / "a.mp4", result())
    with av.open(tmp_path / "a.mp4") as video:
        assert Record.parse(video.metadata["comment"]) == replace(RECORD, model="model")
    assert Record.parse(Image.open(tmp_path / "a.png").text["Comment"]).recipe.seed == 4


def test_a_video_is_h264_with_its_sound_in_aac(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(24_000) / 48_000, dtype=np.float32)
    write_result(tmp_path / "a.mp4", result(sound=Sound(np.stack([tone, 0 * tone]), 48_000)))
    with av.open(tmp_path / "a.mp4") as video:
        assert [stream.codec_context.name for stream in video.streams] == ["h264", "aac"]
        assert video.duration / av.time_base == pytest.approx(0.5, abs=0.03)
        left, right = np.hstack([frame.to_ndarray() for frame in video.decode(audio=0)])
    assert np.abs(np.fft.rfft(left[:24_000])).argmax() * 2 == 440
    assert right.std() < 0.01


def test_a_write_that_fails_part_way_leaves_no_entry(tmp_path, monkeypatch):
    gallery, seen = Gallery(tmp_path / "gallery"), []
    kept = gallery.add(result())

    def full(descriptor):
        seen.append(gallery.ids())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match=r"No space left.*COSMOS_DEMO_HOME"):
        gallery.add(result())
    assert seen == [[kept.id]]
    assert list(gallery.folder.iterdir()) == [kept.folder]


def test_what_a_killed_write_left_is_cleared_once_it_is_old(tmp_path):
    old, recent = tmp_path / ".unfinished-old", tmp_path / ".unfinished-recent"
    old.mkdir()
    recent.mkdir()
    os.utime(old, (0, 0))
    Gallery(tmp_path).add(result())
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        (json.dumps(RECORD.as_dict() | {"seed": "4"}), "damaged"),
        (json.dumps(RECORD.as_dict() | {"fps": 0}), "damaged"),
        (json.dumps({"format": 2}), "newer version"),
    ],
)
def test_an_entry_that_cannot_be_read_is_reported_and_left_alone(tmp_path, content, message):
    entry = Gallery(tmp_path).add(result())
    (entry.folder / "record.json").write_text(content)
    with pytest.raises(UserError, match=message):
        Gallery(tmp_path).get(entry.id)
    assert entry.file.exists()


def test_only_an_entry_of_this_gallery_can_be_opened_or_deleted(tmp_path):
    mine, theirs = Gallery(tmp_path / "mine"), Gallery(tmp_path / "theirs")
    own, other = mine.add(result()), theirs.add(result())
    for name in (other.id, f"../theirs/{other.id}", "", None):
        for action in (mine.get, mine.delete):
            with pytest.raises(UserError, match="not in the gallery"):
                action(name)
    mine.delete(own.id)
    assert (list(mine.folder.iterdir()), theirs.ids()) == ([], [other.id])


def test_a_model_whose_name_is_not_utf_8_survives_a_round_trip():
    record = replace(RECORD, model="/models/caf\udce9")
    assert Record.parse(json.dumps(record.as_dict())) == record


values = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.text())


@given(st.sampled_from(sorted(RECORD.as_dict())), values)
def test_a_changed_record_is_refused_or_survives_a_round_trip(key, value):
    with suppress(ValueError):
        record = Record.parse(json.dumps(RECORD.as_dict() | {key: value}))
        assert Record.parse(json.dumps(record.as_dict(), allow_nan=False)) == record
