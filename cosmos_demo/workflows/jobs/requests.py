"""Turn a job's fields into the request that `generate` would make of the same settings."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cosmos_demo.catalog.generators import Generator, Size
from cosmos_demo.catalog.modes import MODES, Mode, default_mode, mode_named
from cosmos_demo.datasets.tables import read_text
from cosmos_demo.errors import UserError
from cosmos_demo.media.footage import open_footage
from cosmos_demo.media.limits import DEFAULT_LIMITS
from cosmos_demo.media.source import Source
from cosmos_demo.recipe import FRAME_STEP, parse_structured
from cosmos_demo.workflows.action_recipes import domain_for
from cosmos_demo.workflows.generate import GenerateRequest
from cosmos_demo.workflows.jobs.fields import MODE_NAMES, TEXT_FILES, JobFields
from cosmos_demo.workflows.recipes import GenerateOptions, frame_rate

_FOR_VIDEOS = ("frames", "fps", "sound")
_FIRST_MOMENT = 1e-9
_FOR_ACTIONS = (
    "domain_name",
    "action_path",
    "action_chunk_size",
    "raw_action_dim",
    "image_size",
    "view_point",
)
_FOR_TRANSFER = ("num_video_frames_per_chunk", "emphasize_control_in_prompt")


@dataclass(frozen=True)
class Common:
    """What is given for all jobs. It wins over their own fields, as in NVIDIA's framework."""

    # Keywords of `GenerateOptions` and of `GenerateRequest`.
    options: Mapping[str, Any] = field(default_factory=dict)
    request: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class RequestMaker:
    """For one job."""

    fields: JobFields
    common: Common
    model: Generator
    # Takes a field's name and its path or address, and gives a file that exists.
    locate: Callable[[str, str], Path]
    # Where the request differs from what was written.
    notes: list[str] = field(default_factory=list)

    def make(self) -> GenerateRequest:
        files = self._overridden(self._files(), _given(self.common.request))
        flags = _given(self.common.options)
        mode = self._mode(flags, has_start="start" in files)
        self._check_fields_suit(mode, has_start="start" in files)
        if not mode.video:
            flags = {name: value for name, value in flags.items() if name not in _FOR_VIDEOS}
        if mode.predicts_actions and self.fields.action_path:
            self.notes.append("action_path is not used, since this mode predicts the actions.")
        settings = self._overridden(self._options(mode), flags)
        settings["mode"] = mode.name
        options = GenerateOptions(**settings)
        request = GenerateRequest(options, **files)
        self._check_prompt_fields(options)
        for name in ("resolution", "aspect_ratio"):
            if options.size and getattr(self.fields, name):
                self.notes.append(f"The size that is given for all jobs replaces {name}.")
        if mode.action:
            options = self._for_actions(options)
        elif self.fields.resolution and not options.size:
            options = replace(options, size=self._size(request))
        if mode.start_frames and not mode.action and "start" not in _given(self.common.request):
            request = replace(request, until=self._until(options))
        return replace(request, options=options)

    def _overridden(self, own: dict[str, Any], common: dict[str, Any]) -> dict[str, Any]:
        own = _given(own)
        for name in own.keys() & common.keys():
            if own[name] != common[name]:
                words = name.replace("_", " ")
                self.notes.append(f"What is given for all jobs replaces the job's own {words}.")
        return own | common

    def _mode(self, flags: Mapping[str, Any], *, has_start: bool) -> Mode:
        fields, written = self.fields, MODE_NAMES.get(self.fields.model_mode or "")
        if fields.controls and written not in (None, "continue"):
            problem = f"Its {next(iter(fields.controls))} control cannot guide {fields.model_mode}."
            raise UserError(problem, "Set model_mode to video2video.")
        has_controls = bool(fields.controls or flags.get("controls"))
        video = flags.get("frames", fields.num_frames) != 1
        if has_start and not video and not written:
            raise UserError("The app cannot edit a picture.", "Ask for more than one frame.")
        usual = default_mode(video=video, has_start=has_start, has_controls=has_controls)
        own = usual if has_controls else written
        chosen = flags.get("mode") or own or usual
        if written and chosen != (usual if fields.controls else written):
            self.notes.append("What is given for all jobs replaces the job's own model_mode.")
        return mode_named(chosen)

    def _check_fields_suit(self, mode: Mode, *, has_start: bool) -> None:
        fields = self.fields
        unused = [
            *(() if mode.action else _FOR_ACTIONS),
            *(() if mode.controlled else _FOR_TRANSFER),
        ]
        unused += [] if mode.start_frames or mode.whole_clip else ["vision_path"]
        if named := [name for name in unused if getattr(fields, name) not in (None, "")]:
            problem = f"The {mode.name} mode has no use for {', '.join(named)}."
            raise UserError(problem, "Remove that, or set another model_mode.")
        if not has_start and (mode.start_frames or mode.action):
            raise UserError(f"The {mode.name} mode needs a vision_path.", "Add one.")
        if fields.condition_video_keep == "last" and mode.chunked:
            raise UserError(
                f"The {mode.name} mode cannot honour condition_video_keep.", "Remove it."
            )
        held = list(range(math.ceil(mode.start_frames / FRAME_STEP)))
        if fields.condition_frame_indexes_vision not in (None, held):
            problem = f"The app cannot honour condition_frame_indexes_vision unless it is {held}."
            raise UserError(problem)
        if (
            len({1 if each.weight is None else each.weight for each in fields.controls.values()})
            > 1
        ):
            raise UserError("The app cannot honour a control's weight.", "Give all the same one.")

    def _files(self) -> dict[str, Any]:
        fields = self.fields
        paths = {name: each.control_path for name, each in fields.controls.items()}
        follows = MODE_NAMES.get(fields.model_mode or "") not in ("inverse", "policy")
        rows = fields.action_path if follows else None
        return {
            "start": self.locate("vision_path", fields.vision_path) if fields.vision_path else (),
            "actions": self.locate("action_path", rows) if rows else None,
            "control_files": {
                name: self.locate(f"{name}.control_path", path)
                for name, path in paths.items()
                if path
            },
        }

    def _options(self, mode: Mode) -> dict[str, Any]:
        fields, frames, chunk = self.fields, self.fields.num_frames, self.fields.action_chunk_size
        if frames and not mode.chunked:
            frames = self._rounded_up("num_frames", frames)
        if chunk and mode.action and mode.whole_clip:
            frames = frames or chunk + 1  # NVIDIA's framework reads one chunk of the clip.
        if length := fields.num_video_frames_per_chunk:
            chunk = self._rounded_up("num_video_frames_per_chunk", length) - 1
        # NVIDIA's framework writes a control guidance of 1 into every job.
        follows_controls = mode.controlled or fields.control_guidance != 1
        return {
            "prompt": self._text("prompt") or "",
            "negative_prompt": self._text("negative_prompt"),
            "aspect": fields.aspect_ratio
            and "".join(fields.aspect_ratio.split()).replace(",", ":"),
            "frames": frames,
            "fps": fields.fps,
            "steps": fields.num_steps,
            "guidance": fields.guidance,
            "shift": fields.shift,
            "seed": fields.seed,
            "sound": fields.enable_sound,
            "chunk": chunk,
            "domain": fields.domain_name or None,
            "view": fields.view_point,
            "tier": fields.image_size,
            "controls": tuple(fields.controls),
            "control_guidance": fields.control_guidance if follows_controls else None,
            "edge_threshold": fields.edge and fields.edge.preset_edge_threshold,
            "blur_strength": fields.blur and fields.blur.preset_blur_strength,
        }

    def _rounded_up(self, name: str, frames: int) -> int:
        if more := (1 - frames) % FRAME_STEP:
            self.notes.append(
                f"{name} goes up from {frames} to {frames + more}, which is possible."
            )
        return frames + more

    def _text(self, name: str) -> str | None:
        path_name = TEXT_FILES[name]
        if not (path := getattr(self.fields, path_name)):
            text: str | None = getattr(self.fields, name)
            return text
        text = "\n".join(read_text(self.locate(path_name, path)).strip().splitlines())
        if not path.lower().endswith(".json"):
            return text
        # On one line, as Cosmos3 saw it in training. Nothing later does that to a negative prompt.
        if (caption := parse_structured(text)) is None:
            raise UserError(f"Its {path_name} holds no JSON object.", "Name plain text .txt.")
        return json.dumps(caption, ensure_ascii=False)

    def _check_prompt_fields(self, options: GenerateOptions) -> None:
        fields = self.fields
        if fields.emphasize_control_in_prompt:
            raise UserError("The app cannot honour emphasize_control_in_prompt unless it is false.")
        way, keep = fields.negative_metadata_mode, fields.negative_prompt_keep_metadata
        if way is None and keep is None:
            return
        asked = "same" if keep and way in (None, "none") else way or "none"
        mode = MODES[options.mode]
        # What diffusers adds to the negative prompt.
        done = "none" if mode.controlled or parse_structured(options.prompt) else "inverse"
        if asked != done and not mode.action:
            name = "negative_metadata_mode" if way == asked else "negative_prompt_keep_metadata"
            problem = f"For this job, the app cannot honour that {name}."
            raise UserError(problem, f"Remove it: the app then works as in the mode “{done}”.")

    def _for_actions(self, options: GenerateOptions) -> GenerateOptions:
        fields, domain = self.fields, domain_for(self.model, options.domain)
        if fields.raw_action_dim not in (None, domain.width):
            problem = f"Its raw_action_dim is {fields.raw_action_dim}"
            raise UserError(
                f"{problem}, and an action of {domain.name} has {domain.width} numbers."
            )
        if fields.resolution and fields.resolution != str(fields.image_size):
            problem = f"The {options.mode} mode has no use for resolution."
            raise UserError(problem, "Give it as image_size.")
        return options

    def _size(self, request: GenerateRequest) -> Size:
        tiers = {tier.name: tier for tier in self.model.capabilities.tiers}
        if (tier := tiers.get(str(self.fields.resolution).removesuffix("p"))) is None:
            raise UserError(
                f"{self.model.name} has no resolution {str(self.fields.resolution)[:40]!r}.",
                f"Use {' or '.join(tiers)}, or give --size for all jobs.",
            )
        if aspect := request.options.aspect:
            if aspect not in tier.sizes:
                problem = f"{self.model.name} has no aspect_ratio {aspect[:40]!r}."
                raise UserError(problem, f"Choose from {', '.join(tier.sizes)}.")
            return tier.sizes[aspect]
        first = request.start or next(iter(request.control_files.values()), None)
        if not isinstance(first, Path):
            return next(iter(tier.sizes.values()))
        width, height = open_footage(Source(first, DEFAULT_LIMITS, None, request.source_fps)).size
        sizes = tier.sizes.values()
        return min(sizes, key=lambda size: abs(math.log(size[0] / size[1] * height / width)))

    def _until(self, options: GenerateOptions) -> float | None:
        """NVIDIA's jobs go on from a clip's first frames, where `--video` takes its last."""
        if self.fields.condition_video_keep == "last":
            return None
        later_frames = MODES[options.mode].start_frames - 1
        return later_frames / frame_rate(options, self.model) + _FIRST_MOMENT


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A seed of 0 and an empty negative prompt count as given."""
    return {
        name: value
        for name, value in settings.items()
        if not (value is None or value is False or (isinstance(value, tuple | dict) and not value))
    }
