"""Drives with a tiny random checkpoint: what is stored, and what a verdict takes."""

import json
import os
import shutil
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import UserError
from cosmos_demo.media import Limits, read_clip
from cosmos_demo.profiles import SPACE
from cosmos_demo.results import Gallery
from cosmos_demo.results.drives import Drives
from cosmos_demo.ui.cleanup import FileCleaner
from cosmos_demo.workflows.ask import AskWorkflow
from cosmos_demo.workflows.drive import (
    Place,
    begin_drive,
    make_move,
    vehicle_for,
    write_whole_drive,
)
from cosmos_demo.workflows.generate import GenerateWorkflow
from cosmos_demo.workflows.safer import contradicts, judge_futures
from cosmos_demo.workflows.steering import arrow_move
from tests.support.machines import cpu
from tests.support.serving import served_by

pytestmark = pytest.mark.slow
HEADS = {"action_gen": True, "action_dim": 64, "num_embodiment_domains": 32}


@pytest.fixture(scope="module")
def driven(generator, tmp_path_factory):
    """Left and right from the picture, and then ahead from the right."""
    folder, name = tmp_path_factory.mktemp("drive"), str(generator(**HEADS))
    pixels = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
    Image.fromarray(pixels).save(folder / "start.png")
    drive = begin_drive(Drives(folder / "gallery"), Place("Noise", folder / "start.png"), Limits())
    workflow = GenerateWorkflow(Manager(detect=cpu), guardrail=False)
    vehicle = vehicle_for(workflow.manager.generator(name))

    def go(after, arrow):
        move = arrow_move(arrow, vehicle)
        *_, saved = make_move(workflow, drive, after, move, name, threading.Event())
        return saved.file.parent.name

    left, right = go("", "left"), go("", "right")
    return drive, (left, right, go(right, "ahead"))


@pytest.fixture
def drive(driven, tmp_path):
    folder = tmp_path / "results" / "visitor" / driven[0].id
    return replace(driven[0], folder=shutil.copytree(driven[0].folder, folder))


def test_a_move_goes_on_from_the_last_frame_and_two_futures_differ_only_by_their_moves(
    driven, tmp_path
):
    drive, names = driven
    left, right, ahead = map(drive.gallery.get, names)
    assert drive.route(ahead.id) == [right.id, ahead.id]
    np.testing.assert_array_equal(ahead.start()[0], np.array(Image.open(right.last_frame)))
    assert left.record.recipe == right.record.recipe != ahead.record.recipe
    assert (left.record.recipe.frames, left.record.recipe.fps) == (61, 10)
    assert (left.actions()[:, 0] < 0).all()
    assert (right.actions()[:, 0] > 0).all()
    assert left.last_frame.read_bytes() != right.last_frame.read_bytes()
    assert drive.steps()[ahead.id].track[-1] == (0, 24)
    write_whole_drive(tmp_path / "whole.mp4", [right, ahead])
    assert len(read_clip(tmp_path / "whole.mp4", 10, 500).frames) == 121


def test_a_drive_is_no_result_and_expires_whole(drive, tmp_path):
    drives, cleaner = Drives(drive.folder.parent), FileCleaner(SPACE, tmp_path)
    assert Gallery(drives.folder).ids() == []
    cleaner.sweep(time.time() + SPACE.result_seconds / 2)
    assert drives.get(drive.id).steps() == drive.steps()
    cleaner.sweep(time.time() + 2 * SPACE.result_seconds)
    for name in (drive.id, "..", None):
        with pytest.raises(UserError, match="not here any more"):
            drives.get(name)


def test_damage_costs_only_what_follows_from_it_and_nothing_is_deleted(drive, driven):
    left, right, _ = driven[1]
    drives = Drives(drive.folder.parent)
    (drive.folder / right / "step.json").write_text('{"format": 1, "parent": 3}')
    assert list(drive.steps()) == [left]
    unused = drives.begin(np.zeros((8, 8, 3), np.uint8), "Unused", miniature_knows=False)
    for folder in (unused.folder, drive.folder):
        os.utime(folder, (0, 0))
    newest = drives.begin(np.zeros((8, 8, 3), np.uint8), "New", miniature_knows=False)
    assert drives.ids() == [newest.id, drive.id]
    (drive.folder / "drive.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="newer version"):
        drives.get(drive.id)


def says(safer, reason="It keeps clear."):
    return [json.dumps({"reason": reason, "safer": safer})]


@pytest.mark.parametrize(
    ("replies", "safer"),
    [
        ([says("Future A"), says("Future B")], "A"),
        ([says("Future B", "Future A is more dangerous."), says("Future A")], "B"),
        # It likes a place or a letter, whichever future is there.
        ([says("Future A"), says("Future A")], "inconsistent"),
        ([says("Future A", "Future B is safer."), says("Future B")], "inconsistent"),
        ([says("Future A"), says("Future B", "Future B is not safer.")], "inconsistent"),
        ([says("Future A"), says("unsure")], "undecided"),
        ([says("unsure")], "undecided"),
        ([["Yes, the first."]], "undecided"),
    ],
)
def test_a_verdict_needs_the_same_future_named_both_ways_round(
    drive, driven, scripted, replies, safer
):
    left, right, _ = driven[1]
    server = scripted()
    server.chat(*replies)
    workflow = AskWorkflow(served_by(server.url))
    list(judge_futures(workflow, drive, (right, left), None, threading.Event()))
    opinion = drive.opinion(left, right)
    assert (opinion.safer, bool(opinion.reason)) == (safer, safer in "AB")
    # Before these, the server refuses one for having two videos.
    asked = [request["messages"][-1]["content"] for request in server.sent()[1:]]
    clips = [[part for part in parts if part["type"] != "text"] for parts in asked]
    assert len(clips) == len(replies)
    half = len(clips[0]) // 2
    assert clips[0][:half] != clips[0][half:]
    assert clips[1:] in ([], [clips[0][half:] + clips[0][:half]])


def test_only_two_futures_of_one_place_are_judged_and_a_local_model_can(
    drive, driven, manager, reasoner
):
    left, right, ahead = driven[1]

    def judge(*pair):
        name = str(reasoner("qwen3_vl", *says("Future A")))
        list(judge_futures(AskWorkflow(manager), drive, pair, name, threading.Event()))

    for pair in [(left, ahead), (left, left), (left, "../..")]:
        with pytest.raises(UserError, match="not two futures"):
            judge(*pair)
    judge(left, right)
    assert drive.opinion(left, right).safer == "inconsistent"


@pytest.mark.parametrize(
    ("reason", "against"),
    [
        ("Future A is safer than Future B.", [1]),
        ("In Future B the car is more likely to hit the tree.", [1]),
        ("Future A is unsafe, and B is safer.", [0]),
        ("A car is safer on the road.", []),
        ("Future A is not safer.", [0]),
    ],
)
def test_a_reason_can_contradict_its_choice(reason, against):
    assert [picked for picked in (0, 1) if contradicts(reason, picked)] == against


@settings(max_examples=50)
@given(
    st.sampled_from(["", "not "]),
    st.sampled_from(["safer", "riskier"]),
    st.text("AB .?not", max_size=30),
)
def test_a_plain_claim_never_suits_both_futures_whatever_follows(denial, claim, rest):
    reason = f"Future B is {denial}{claim}. {rest}"
    assert contradicts(reason, 0) or contradicts(reason, 1)
