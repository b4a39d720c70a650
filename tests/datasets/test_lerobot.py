import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cosmos_demo.datasets import open_dataset
from cosmos_demo.errors import UserError
from cosmos_demo.media import read_clip
from tests.media.scene import FPS, number_on
from tests.support.lerobot import NEXT_CAMERA, write_lerobot

LENGTHS = (7, 3, 11, 6)
OWN_FRAMES = [range(7), range(7, 10), range(10, 21), range(21, 27)]
EPISODES = "meta/episodes/chunk-000/file-000.parquet"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return write_lerobot(tmp_path_factory.mktemp("robot"), "v3.0", LENGTHS)


@pytest.fixture
def root(made, tmp_path):
    return shutil.copytree(made, tmp_path / "robot")


def every_frame(view, **more):
    clip = read_clip(view, fps=100, **more)
    assert clip.times == pytest.approx([number / FPS for number in range(len(clip.frames))])
    return [number_on(frame) for frame in clip.frames]


def change_info(root, **changes):
    file = root / "meta/info.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def change_episode(root, index, changes):
    rows = pq.read_table(root / EPISODES).to_pylist()
    rows[index] |= changes
    pq.write_table(pa.Table.from_pylist(rows), root / EPISODES)


@pytest.mark.parametrize(
    ("version", "codec"), [("v2.1", "libx264"), ("v3.0", "libx264"), ("v3.0", "libsvtav1")]
)
def test_each_camera_gives_exactly_the_episodes_own_frames(tmp_path, version, codec):
    items = open_dataset(
        write_lerobot(tmp_path, version, LENGTHS, codec=codec), episodes=True
    ).items
    assert [item.columns["task"] for item in items] == [f"stack block {n}" for n in range(4)]
    for item, own in zip(items, OWN_FRAMES, strict=True):
        top, wrist = item.views
        assert (top.name, every_frame(top)) == ("top", list(own))
        assert (wrist.name, every_frame(wrist)) == ("wrist", [NEXT_CAMERA + n for n in own])


def test_pictures_inside_parquet_are_a_camera_too(tmp_path):
    dataset = open_dataset(write_lerobot(tmp_path, "v3.0", (2, 3), dtype="image"), episodes=True)
    view = dataset.items[1].views[0]
    assert every_frame(view.load(), source_fps=dataset.items[0].source_fps) == [2, 3, 4]
    view.path.write_text("cut")
    with pytest.raises(UserError, match="pictures of top cannot be read"):
        view.load()


def test_cameras_are_chosen_by_either_name_in_the_order_given(made):
    dataset = open_dataset(made, episodes=True, cameras=["wrist", "observation.images.top"])
    assert dataset.items[0].description["cameras"] == ["wrist", "top"]
    with pytest.raises(UserError, match=r"no camera called 'side'\. Use top, wrist"):
        open_dataset(made, episodes=True, cameras=["side"])


def test_without_the_flag_there_is_a_hint_and_the_flag_needs_such_a_folder(made):
    assert "Add --episodes" in open_dataset(made).notes[0]
    with pytest.raises(UserError, match="not a LeRobot dataset"):
        open_dataset(made / "videos", episodes=True)
    with pytest.raises(UserError, match="Add --episodes"):
        open_dataset(made, cameras=["top"])


def test_an_episode_with_no_video_is_named(root):
    (root / "videos/observation.images.wrist/chunk-000/file-001.mp4").unlink()
    open_dataset(root, episodes=True, cameras=["top"]).check_files()
    with pytest.raises(
        UserError, match=r"is\.\n  Episode 3: .*file-001\.mp4 does not exist\. Mend"
    ):
        open_dataset(root, episodes=True).check_files()


def test_the_droid_samples_templates_and_empty_tasks(root):
    template = "videos/{video_key}/chunk-{episode_chunk:03d}/file-{episode_file:03d}.mp4"
    change_info(root, video_path=template)
    change_episode(root, 2, {"tasks": [" |  | "]})
    item = open_dataset(root, episodes=True).items[2]
    assert (item.columns["task"], every_frame(item.views[0])) == ("", list(OWN_FRAMES[2]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: change_info(root, codebase_version="v1.6"), "version v1.6"),
        (lambda root: change_info(root, fps=0), "fps is wrong"),
        (lambda root: change_info(root, features={}), "no cameras"),
        (lambda root: change_info(root, video_path="{what}"), "Episode 0: The video_path"),
        (lambda root: (root / EPISODES).write_text("version https://git-lfs"), "LFS pointer"),
        (lambda root: (root / EPISODES).unlink(), "lists no episodes"),
        (lambda root: change_episode(root, 1, {"length": 0}), "Episode 1: Its length"),
        (lambda root: change_episode(root, 1, {"episode_index": 0}), "listed twice"),
        (
            lambda root: change_episode(root, 2, {"videos/observation.images.top/to_timestamp": 0}),
            "Episode 2: It has no video from top",
        ),
        (
            lambda root: change_episode(
                root, 2, {"videos/observation.images.top/file_index": None}
            ),
            "Episode 2: It has no videos/",
        ),
    ],
)
def test_damaged_metadata_is_named(root, damage, message):
    damage(root)
    with pytest.raises(UserError, match=message):
        open_dataset(root, episodes=True)
