"""The fields of a job, as NVIDIA's cosmos-framework names them, and those that are refused."""

import difflib
import json
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
)

from cosmos_demo.catalog.controls import CONTROLS
from cosmos_demo.errors import UserError

# The app's mode for each of NVIDIA's. Its policy mode was renamed to wam.
MODE_NAMES = {
    "text2image": "image",
    "text2video": "video",
    "image2video": "animate",
    "video2video": "continue",
    "forward_dynamics": "forward",
    "inverse_dynamics": "inverse",
    "wam": "policy",
    "policy": "policy",
}
# For each field of text, the one that names a file of it instead.
TEXT_FILES = {"prompt": "prompt_path", "negative_prompt": "negative_prompt_file"}
_MOST_OUTPUTS = 1000
# The app always works as if these fields had these values.
_FIXED: dict[str, Any] = {
    "normalize_cfg": False,
    "prompt_upsampling": False,
    "num_conditional_frames": 1,
    "num_first_chunk_conditional_frames": 0,
    "share_vision_temporal_positions": True,
    "show_control_condition": False,
    "show_input": False,
    "max_frames": 5000,
    "video_save_quality": 10,
    "image_save_quality": 95,
}
# These can only be empty. Each has what to do instead, if there is anything.
_REFUSED = {
    "model": "Choose the model for all jobs with --model.",
    "output_dir": "Choose the folder for all jobs with --out.",
    "defaults_file": "Give settings for all jobs as options of the command.",
    "sound_path": "The app makes sound, but does not start from any.",
} | dict.fromkeys(
    (
        "guidance_interval",
        "control_guidance_interval",
        "sigma_max",
        "tensors_file",
        "pickle_file",
        "duration_template",
        "resolution_template",
        "inverse_duration_template",
        "inverse_resolution_template",
    ),
    "Remove it.",
)
# The command's words for a field, which its users may well write.
_OUR_WORDS = {
    "mode": "model_mode",
    "steps": "num_steps",
    "frames": "num_frames",
    "sound": "enable_sound",
    "image": "vision_path",
    "video": "vision_path",
    "size": "resolution",
    "actions": "action_path",
}


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it has to be a number")
    return value


def _as_text(caption: Any) -> Any:
    return json.dumps(caption, ensure_ascii=False) if isinstance(caption, Mapping) else caption


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Count = Annotated[Whole, Field(ge=1)]
Number = Annotated[float, BeforeValidator(_not_a_switch)]
Place = Annotated[str, BeforeValidator(lambda at: str(at) if isinstance(at, PurePath) else at)]
Prompt = Annotated[str, BeforeValidator(_as_text)]


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Control(_Fields):
    control_path: Place | None = None
    weight: Annotated[Number, Field(gt=0)] | None = None


class EdgeControl(Control):
    preset_edge_threshold: str | None = None


class BlurControl(Control):
    preset_blur_strength: str | None = None


class JobFields(_Fields):
    name: str | None = None
    model_mode: str | None = None
    num_outputs: Annotated[Count, Field(le=_MOST_OUTPUTS)] = 1
    extra: dict[str, JsonValue] = {}

    prompt: Prompt | None = None
    prompt_path: Place | None = None
    negative_prompt: Prompt | None = None
    negative_prompt_file: Place | None = None
    negative_metadata_mode: Literal["none", "same", "inverse"] | None = None
    negative_prompt_keep_metadata: bool | None = None

    vision_path: Place | None = None
    condition_video_keep: Literal["first", "last"] | None = None
    condition_frame_indexes_vision: list[Whole] | None = None

    resolution: str | None = None
    aspect_ratio: str | None = None
    num_frames: Count | None = None
    fps: Number | None = None
    num_steps: Whole | None = None
    guidance: Number | None = None
    shift: Number | None = None
    seed: Whole | None = None
    enable_sound: bool | None = None

    domain_name: str | None = None
    action_path: Place | None = None
    action_chunk_size: Count | None = None
    raw_action_dim: Count | None = None
    image_size: Count | None = None
    view_point: str | None = None

    edge: EdgeControl | None = None
    blur: BlurControl | None = None
    depth: Control | None = None
    seg: Control | None = None
    wsm: Control | None = None
    control_guidance: Number | None = None
    num_video_frames_per_chunk: Count | None = None
    emphasize_control_in_prompt: bool | None = None

    @property
    def controls(self) -> dict[str, Control]:
        return {name: each for name in CONTROLS if (each := getattr(self, name)) is not None}


def parse_fields(written: Any) -> JobFields:
    """The error names every field that is wrong, and not only the first."""
    if not isinstance(written, Mapping):
        problem = f"It is {reprlib.repr(written)}, and not a set of fields."
        raise UserError(problem, 'Write it as {"prompt": "…"}.')
    given = {key: value for key, value in written.items() if value is not None}
    if "prompt" not in given and {"subjects", "background_setting"} & given.keys():
        raise UserError("It is a JSON prompt, and not a job.", "Name it as a job's prompt_path.")
    problems = list(_refusals(given))
    try:
        fields = JobFields.model_validate(
            {key: value for key, value in given.items() if key not in _FIXED | _REFUSED}
        )
    except ValidationError as error:
        problems += dict.fromkeys(map(_explain, error.errors()))
    if problems:
        raise UserError(" ".join(problems))
    return fields


def _refusals(given: Mapping[str, Any]) -> Iterator[str]:
    mode = given.get("model_mode")
    if mode is not None and str(mode) not in MODE_NAMES:
        remedy = "Use `cosmos-demo batch`" if mode == "reasoner" else f"Use {', '.join(MODE_NAMES)}"
        raise UserError(f"The app has no model_mode {reprlib.repr(mode)}.", f"{remedy}.")
    for key, value in given.items():
        if key in _REFUSED and value != "":
            yield f"The app cannot honour {key}. {_REFUSED[key]}"
        elif key in _FIXED and not _means(value, _FIXED[key]):
            usual = json.dumps(_FIXED[key])
            yield f"The app cannot honour {key} unless it is {usual}."
    for text, path in TEXT_FILES.items():
        if text in given and path in given:
            yield f"It has both {text} and {path}. Keep one."


def _means(written: Any, value: object) -> bool:
    """YAML's False and no come as text, which the other fields take too."""
    try:
        return bool(TypeAdapter(type(value)).validate_python(written) == value)
    except ValidationError:
        return False


def _explain(error: Mapping[str, Any]) -> str:
    name = ".".join(map(str, error["loc"][:2]))[:80]
    if error["type"] in ("extra_forbidden", "invalid_key"):
        plain = name.strip().lower()
        close = difflib.get_close_matches(plain, JobFields.model_fields, 1, 0.7)
        meant = _OUR_WORDS.get(plain, "".join(close)) if len(error["loc"]) == 1 else ""
        return f"The app knows no field {name!r}." + (f" Did you mean {meant}?" if meant else "")
    why = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] == "model_type":
        why = "it should be a set of fields, such as {}"
    return f"Its {name} cannot be {reprlib.repr(error['input'])}: {why.partition(', unable')[0]}."
