"""A batch's answers as the JSON that Cosmos Reason2's fine-tuning reads."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cosmos_demo.answers import find_times
from cosmos_demo.datasets import Item
from cosmos_demo.errors import UserError
from cosmos_demo.media import read_clip, write_png
from cosmos_demo.media.cutting import write_part
from cosmos_demo.media.excerpt_footage import SHARED_FILES
from cosmos_demo.media.footage import is_picture, open_footage
from cosmos_demo.media.limits import DEFAULT_LIMITS
from cosmos_demo.media.source import Source
from cosmos_demo.media.video import Video
from cosmos_demo.results.batch_file import read_rows
from cosmos_demo.run import RunContext
from cosmos_demo.storage import atomically
from cosmos_demo.units import count_of
from cosmos_demo.workflows.ask import AskRequest
from cosmos_demo.workflows.batch_plan import BatchPlan
from cosmos_demo.workflows.clips import AnyMedia, view_names

MODEL_LABELLED = "model-labelled"


def clips_folder(file: Path) -> Path:
    return file.with_name(f"{file.stem}_clips")


def write_training_set(plan: BatchPlan, out: Path, file: Path, run: RunContext) -> None:
    left_out = Counter[str]()

    def examples() -> Iterator[dict[str, Any]]:
        rows = zip(plan.items.items(), read_rows(out, plan.items), strict=True)
        for number, ((name, item), row) in enumerate(rows):
            run.progress(f"Writing {file.name}", number / len(plan.items))
            if flaw := _flaw(row, plan.wording(item)):
                left_out[flaw] += 1
                continue
            try:
                yield _example(item, plan.request(name), row, file, run)
            except UserError as error:
                run.note(f"{file.name} leaves out {item.title}. {error}")
                left_out["whose media could not be saved"] += 1

    with SHARED_FILES.keeping(), atomically(file) as draft, draft.open("w") as opened:
        opened.write("[")
        for number, example in enumerate(examples()):
            opened.write(f"{',' if number else ''}\n{json.dumps(example)}")
        opened.write("\n]\n")
    written = count_of(len(plan.items) - left_out.total(), f"{MODEL_LABELLED} example")
    reasons = ", ".join(f"{count:,} {flaw}" for flaw, count in left_out.items())
    run.note(f"{file} has {written}." + (f" Left out: {reasons}." if reasons else ""))


def _flaw(row: dict[str, Any], request: AskRequest) -> str:
    """Why the row would teach a model something wrong, if it would."""
    if "error" in row:
        return "with an error"
    if row["finish"] != "complete" or not row["answer"].strip():
        return "with no whole answer"
    if request.start and not request.on_one_frame and (row["events"] or find_times(row["answer"])):
        return "whose times count from the whole file, and not from their range"
    return ""


def _example(
    item: Item, request: AskRequest, row: dict[str, Any], file: Path, run: RunContext
) -> dict[str, Any]:
    views = (request.media, *request.also)
    paths: dict[str, list[str]] = {"image": [], "video": []}
    names: dict[str, list[str]] = {"image": [], "video": []}
    for name, view in zip(view_names(views), views, strict=True):
        kind, path = _own_file(item, view, request, clips_folder(file), run)
        paths[kind].append(Path(os.path.relpath(path.resolve(), file.parent.resolve())).as_posix())
        names[kind].append(name)
    # The trainer puts the pictures first, then the videos, and then all of the text.
    prompt = "".join(f"<{kind}>\n" * len(each) for kind, each in paths.items())
    if request.also:
        prompt += f"The views are, in order: {', '.join(names['image'] + names['video'])}.\n"
    system = request.options.system
    return {
        **{kind: each if each[1:] else each[0] for kind, each in paths.items() if each},
        # NVIDIA's script loops over this when there is no picture.
        **({} if paths["image"] else {"images": []}),
        "conversations": [
            {"from": "human", "value": prompt + request.prompt},
            {"from": "gpt", "value": row["answer"]},
        ],
        **({"system_prompt": system} if system else {}),
        "label_source": MODEL_LABELLED,
        "model": row["model"],
        "stand_in": row["stand_in"],
    }


def _own_file(
    item: Item, view: AnyMedia, request: AskRequest, folder: Path, run: RunContext
) -> tuple[str, Path]:
    """The trainer reads whole files, so a range, an episode or a frame is saved as one."""
    start, end, fps = request.start, request.end, request.options.source_fps
    source = Source(view, DEFAULT_LIMITS, run.stop, fps)
    footage = open_footage(source)
    if isinstance(view, Path) and is_picture(footage):
        return "image", view
    one_frame = request.on_one_frame or is_picture(footage)
    if (
        isinstance(view, Path)
        and isinstance(footage, Video)
        and not (one_frame or start or end or fps)
    ):
        return "video", view
    # Frames in memory have no file by which to tell that they have changed.
    changed = None if source.frames else source.path.stat().st_mtime_ns
    origin = (item.file, item.episode, source.excerpt or source.path, changed, start, end, fps)
    digest = hashlib.sha256(ascii(origin).encode()).hexdigest()[:12]
    title = Path(view.name).stem if item.episode is None else f"episode-{item.episode}-{view.name}"
    stem = "-".join([*re.findall(r"\w+", title[:80], re.ASCII), digest])
    path = folder / f"{stem}{'.png' if one_frame else '.mp4'}"
    if changed is None or not path.exists():
        if one_frame:
            write_png(path, read_clip(view, max_frames=1, start=start, source_fps=fps).frames[0])
        else:
            write_part(source, start, end, path)
    return "image" if one_frame else "video", path
