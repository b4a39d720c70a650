import random
from itertools import pairwise

import pytest
from PIL import Image

from cosmos_demo.errors import UserError
from cosmos_demo.media import Limits, playable_preview, read_clip
from tests.media.scene import grainy

LIMITS = Limits(max_pixels=4 * 10**6, max_seconds=600, max_work_seconds=30)
VIDEOS = ["plain.mp4", "longer_sound.mkv", "no_duration.webm", "late_start.ts", "xvid.avi"]
PICTURES = ["a.jpg", "a.png", "a.gif", "a.webp", "a.tiff", "a.avif"]


def mutated(original: bytes, seed: int) -> bytes:
    chance, data = random.Random(seed), bytearray(original)
    for _ in range(chance.choice([1, 4, 16])):
        # Headers and indexes lie at the two ends.
        reach = min(len(data), chance.choice([200, 1500, len(data)]))
        position = chance.randrange(-reach, reach) % len(data)
        data[position : position + 2] = chance.choice([b"\0\0", b"\xff\xff", chance.randbytes(2)])
    return bytes(data[: chance.choice([None, None, None, chance.randrange(len(data))])])


def assert_frames_or_refusal(path):
    try:
        clip = read_clip(path, max_frames=6, max_side=64, limits=LIMITS)
        preview = playable_preview(path, path.parent, limits=LIMITS)
    except UserError as refusal:
        assert refusal.remedy
        assert "took longer" not in refusal.problem
        return
    assert 1 <= len(clip.frames) == len(clip.times) <= 6
    assert len({frame.shape for frame in clip.frames}) == 1
    assert all(earlier < later for earlier, later in pairwise(clip.times))
    assert 0 <= clip.times[0] <= clip.times[-1] <= clip.duration
    assert preview.path.stat().st_size


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's remarks on bad metadata.
@pytest.mark.parametrize("name", VIDEOS + PICTURES)
def test_a_mutated_file_gives_frames_or_a_refusal(forms, tmp_path, name):
    path = tmp_path / name
    if name in PICTURES:
        more = [Image.fromarray(grainy(1))] * (name in ("a.gif", "a.webp"))
        Image.fromarray(grainy(0)).save(path, save_all=bool(more), append_images=more)
    original = (path if name in PICTURES else forms / name).read_bytes()

    for seed in range(20):
        path.write_bytes(mutated(original, seed))
        assert_frames_or_refusal(path)
