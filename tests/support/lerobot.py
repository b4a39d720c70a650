"""LeRobot datasets in the layouts of v2.1 and v3.0, whose frames show their own number."""

import io
import json
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.media.scene import FPS, draw, write_video

CAMERAS = ("observation.images.top", "observation.images.wrist")
# The frames of each further camera are numbered from this much higher.
NEXT_CAMERA = 1000
_PATHS = {
    "v2.1": (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
    "v3.0": (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}


def write_lerobot(
    root, version, lengths, cameras=CAMERAS, *, dtype="video", per_file=(2, 3), **encoding
):
    """In v3, each camera starts a new file after its own number of episodes, from `per_file`."""
    data_path, video_path = _PATHS[version]
    features = {key: {"dtype": dtype} for key in cameras} | {"action": {"dtype": "float32"}}
    info = {"codebase_version": version, "fps": FPS, "chunks_size": 2, "features": features}
    info |= {"data_path": data_path, "video_path": video_path, "total_episodes": len(lengths)}
    _placed(root / "meta/info.json").write_text(json.dumps(info))
    firsts = [0, *accumulate(lengths)]
    episodes = [
        {"episode_index": index, "tasks": [f"stack block {index}"], "length": length}
        for index, length in enumerate(lengths)
    ]
    for camera, key in enumerate(cameras if dtype == "video" else []):
        together = per_file[camera] if version == "v3.0" else 1
        for file, begin in enumerate(range(0, len(lengths), together)):
            held, time = episodes[begin : begin + together], 0.0
            for episode in held if version == "v3.0" else []:
                place = {"chunk_index": 0, "file_index": file, "from_timestamp": time}
                place["to_timestamp"] = time = time + episode["length"] / FPS
                episode |= {f"videos/{key}/{name}": value for name, value in place.items()}
            numbers = {"episode_index": begin, "episode_chunk": begin // 2, "file_index": file}
            path = root / video_path.format(video_key=key, chunk_index=0, **numbers)
            first, count = firsts[begin], sum(episode["length"] for episode in held)
            settings = {"paint": lambda n, at=first + camera * NEXT_CAMERA: draw(at + n)}
            write_video(_placed(path), range(count), **settings | encoding)
    if version == "v2.1":
        (root / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, episodes)))
        return root
    more = {"data/chunk_index": 0, "data/file_index": 0, "stats/action/mean": [0.0]}
    _write_parquet(root / "meta/episodes/chunk-000/file-000.parquet", [e | more for e in episodes])
    if dtype == "image":
        rows = [
            {"episode_index": index, "frame_index": number}
            | {key: _png(firsts[index] + number) for key in cameras}
            for index, length in enumerate(lengths)
            for number in range(length)
        ]
        _write_parquet(root / "data/chunk-000/file-000.parquet", rows)
    return root


def _placed(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), _placed(path))


def _png(number):
    Image.fromarray(draw(number)).save(content := io.BytesIO(), "PNG")
    return {"bytes": content.getvalue(), "path": f"frame-{number:06}.png"}
