"""The models that make images and video, and what each can be asked for."""

from dataclasses import dataclass, replace
from pathlib import Path

from cosmos_demo.catalog.prompts import (
    COSMOS_IDEAS,
    POCKET_DRIVE_IDEAS,
    POCKET_IDEAS,
    POCKET_WORDS,
    VIDEO_NEGATIVE,
    Idea,
)
from cosmos_demo.examples import ASSETS

Size = tuple[int, int]
PRESETS = ("draft", "quality")
# The text cache has room for a prompt and a negative prompt of this length.
MOST_PROMPT_TOKENS = 4096


@dataclass(frozen=True)
class Tier:
    """Sizes of about the same area that a model was trained at, by aspect ratio."""

    sizes: dict[str, Size]
    most_frames: int
    # NVIDIA's name for it, which a job file gives as its `resolution`.
    name: str = ""


@dataclass(frozen=True)
class Preset:
    tier: Tier
    frames: int
    steps: int
    guidance: float
    shift: float


@dataclass(frozen=True)
class Capabilities:
    tiers: tuple[Tier, ...]
    image_presets: dict[str, Preset]
    video_presets: dict[str, Preset]
    # The frame counts that the page offers. The first is the shortest video it was trained on.
    lengths: tuple[int, ...]
    frame_rates: tuple[int, ...]
    fps: int
    most_pixels: int
    video_negative: str
    ideas: tuple[Idea, ...]
    # Whether these are Cosmos weights, whose prompts pass a guardrail.
    guarded: bool = True
    # For a miniature: the only words that it knows, by kind.
    words: dict[str, tuple[str, ...]] | None = None
    # For a video that starts from a picture or a clip, where they differ from `video_presets`.
    start_presets: dict[str, Preset] | None = None
    # Its presets' steps, guidance and shift are the only ones that it works with.
    distilled: bool = False
    # For a model with action heads: the only domains that they know. Empty stands for all.
    domains: tuple[str, ...] = ()
    # For a model that was tuned for some modes: their names. Empty stands for all.
    modes: tuple[str, ...] = ()

    def preset(self, name: str, *, video: bool, has_start: bool = False) -> Preset:
        if has_start and self.start_presets:
            return self.start_presets[name]
        return (self.video_presets if video else self.image_presets)[name]

    def distilled_to(self, steps: int) -> "Capabilities":
        def fixed(presets: dict[str, Preset]) -> dict[str, Preset]:
            return {
                name: replace(presets[name], steps=steps, guidance=1, shift=1) for name in PRESETS
            }

        return replace(
            self,
            image_presets=fixed(self.image_presets),
            video_presets=fixed(self.video_presets),
            start_presets=None,
            video_negative="",
            distilled=True,
        )

    @property
    def sizes(self) -> list[Size]:
        return [size for tier in self.tiers for size in tier.sizes.values()]


@dataclass(frozen=True)
class GeneratorShape:
    """The sizes that decide how much memory a generator needs."""

    layers: int
    hidden: int
    mlp: int
    mlp_matrices: int
    query_width: int
    kv_width: int
    vocabulary: int
    decoder_width: int
    # Of the VAE and the sound tokenizer.
    codec_parameters: int

    @property
    def tower_parameters(self) -> int:
        """The text tower and the generation tower each have this many."""
        columns = 2 * self.query_width + 2 * self.kv_width + self.mlp_matrices * self.mlp
        return self.layers * self.hidden * columns


@dataclass(frozen=True)
class Generator:
    id: str
    name: str
    # Named as in the first release. New code reads `capabilities`.
    repertoire: Capabilities
    shape: GeneratorShape
    packed: bool = False
    sound: bool = False
    licence: str = ""
    # Set for a model that is not on the Hub.
    folder: Path | None = None
    # The kind of server that runs it, for a model that does not run here.
    server: str = ""
    # Whether it has action heads, so that it can follow actions or predict them.
    actions: bool = False
    # Whether its packed weights are in FP8, and not in NVFP4.
    fp8: bool = False

    @property
    def key(self) -> str:
        """Differs from the id, since a Cosmos3 repo also holds a reasoner that loads separately."""
        return f"{self.id} (generator)"

    @property
    def capabilities(self) -> Capabilities:
        return self.repertoire

    @property
    def packing(self) -> str:
        """The form of its towers' weights, where that is narrower than 16 bits."""
        return "" if not self.packed else "fp8" if self.fp8 else "nvfp4"

    @property
    def miniature(self) -> bool:
        return self.capabilities.words is not None


def _tier(name: str, wide: Size, standard: Size, square: int, most_frames: int) -> Tier:
    sizes = {"16:9": wide, "4:3": standard, "1:1": (square, square)}
    return Tier(sizes | {"3:4": standard[::-1], "9:16": wide[::-1]}, most_frames, name)


_256 = _tier("256", (320, 192), (320, 256), 256, 297)
_480 = _tier("480", (832, 480), (736, 544), 640, 297)
_720 = _tier("720", (1280, 720), (1104, 832), 960, 197)
_768 = _tier("768", (1360, 768), (1184, 880), 1024, 1)
# Quality has NVIDIA's steps, guidance and shift. Draft is smaller and has fewer steps.
NANO = Capabilities(
    tiers=(_256, _480, _720),
    image_presets={"draft": Preset(_480, 1, 20, 4, 3), "quality": Preset(_720, 1, 50, 4, 3)},
    video_presets={"draft": Preset(_256, 49, 20, 6, 10), "quality": Preset(_480, 121, 35, 6, 10)},
    lengths=(25, 49, 73, 121, 189),
    frame_rates=(10, 16, 24, 30),
    fps=24,
    most_pixels=1280 * 720,
    video_negative=VIDEO_NEGATIVE,
    ideas=COSMOS_IDEAS,
)
_EDGE_256, _EDGE_480 = (replace(tier, most_frames=149) for tier in (_256, _480))
EDGE = replace(
    NANO,
    tiers=(_EDGE_256, _EDGE_480),
    image_presets={
        "draft": Preset(_EDGE_480, 1, 20, 4, 3),
        "quality": Preset(_EDGE_480, 1, 50, 4, 3),
    },
    video_presets={
        "draft": Preset(_EDGE_256, 53, 20, 6, 10),
        "quality": Preset(_EDGE_480, 121, 35, 6, 10),
    },
    start_presets={
        "draft": Preset(_EDGE_256, 53, 12, 6, 12),
        "quality": Preset(_EDGE_480, 121, 20, 6, 12),
    },
    lengths=(53, 73, 121, 149),
    most_pixels=640 * 640,
)
SUPER = replace(NANO, tiers=(*NANO.tiers, _768), most_pixels=1024 * 1024)
_TEXT_TO_IMAGE = replace(
    SUPER,
    image_presets={"draft": Preset(_768, 1, 20, 4, 3), "quality": Preset(_768, 1, 50, 4, 3)},
    modes=("image",),
)
_IMAGE_TO_VIDEO = replace(NANO, modes=("animate", "video"))
_IMAGE_TO_VIDEO_IN_4_STEPS = replace(
    NANO,
    video_presets={"draft": Preset(_480, 49, 4, 1, 1), "quality": Preset(_480, 121, 4, 1, 1)},
    modes=("animate",),
).distilled_to(4)
_POCKET_TIER = Tier({"1:1": (128, 128)}, 33, "128")
MINIATURE = Capabilities(
    tiers=(_POCKET_TIER,),
    image_presets={
        "draft": Preset(_POCKET_TIER, 1, 8, 1.5, 5),
        "quality": Preset(_POCKET_TIER, 1, 20, 1.5, 5),
    },
    video_presets={
        "draft": Preset(_POCKET_TIER, 17, 8, 1.5, 5),
        "quality": Preset(_POCKET_TIER, 33, 20, 1.5, 5),
    },
    lengths=(17, 33),
    frame_rates=(16,),
    fps=16,
    most_pixels=128 * 128,
    video_negative="",
    ideas=POCKET_IDEAS,
    guarded=False,
    words=POCKET_WORDS,
)
_DRIVE_TIER = Tier({"16:9": (320, 192)}, 17, "256")
_DRIVE_PRESETS = dict.fromkeys(PRESETS, Preset(_DRIVE_TIER, 17, 4, 1, 1))
DRIVING_MINIATURE = replace(
    MINIATURE,
    tiers=(_DRIVE_TIER,),
    image_presets=_DRIVE_PRESETS,
    video_presets=_DRIVE_PRESETS,
    lengths=(17,),
    frame_rates=(10,),
    fps=10,
    most_pixels=320 * 192,
    ideas=POCKET_DRIVE_IDEAS,
    words={"Words": ("the", "car", "drives")},
    domains=("av",),
    modes=("forward", "inverse", "policy"),
)

_VAE_PARAMETERS, _SOUND_PARAMETERS = 705_000_000, 500_000_000
_NANO_SHAPE = GeneratorShape(
    36, 4096, 12288, 3, 4096, 1024, 151936, 256, _VAE_PARAMETERS + _SOUND_PARAMETERS
)
NANO_NVFP4 = Generator(
    "wfen/Cosmos3-Nano-NVFP4", "Cosmos3-Nano-NVFP4", NANO, _NANO_SHAPE, packed=True, sound=True
)
NANO_DENSE = Generator(
    "nvidia/Cosmos3-Nano",
    "Cosmos3-Nano",
    NANO,
    _NANO_SHAPE,
    sound=True,
    licence="OpenMDW-1.1",
    actions=True,
)
EDGE_DENSE = Generator(
    "nvidia/Cosmos3-Edge",
    "Cosmos3-Edge",
    EDGE,
    GeneratorShape(28, 2048, 9216, 2, 2048, 1024, 131072, 256, _VAE_PARAMETERS),
    licence="OpenMDW-1.1",
    actions=True,
)
POCKET = Generator(
    "pocket",
    "Pocket",
    MINIATURE,
    GeneratorShape(4, 128, 256, 3, 128, 128, 52, 16, 4_000_000),
    packed=True,
    licence="Apache-2.0",
    folder=ASSETS / "pocket",
)
POCKET_DRIVE = Generator(
    "pocket-drive",
    "Pocket Drive",
    DRIVING_MINIATURE,
    GeneratorShape(5, 64, 128, 3, 64, 64, 6, 8, 1_800_000),
    licence="Apache-2.0",
    folder=ASSETS / "pocket_drive",
    actions=True,
)
_SUPER_SHAPE = replace(_NANO_SHAPE, layers=64, hidden=5120, mlp=25600, query_width=8192)
SUPER_DENSE = replace(
    NANO_DENSE,
    id="nvidia/Cosmos3-Super",
    name="Cosmos3-Super",
    repertoire=SUPER,
    shape=_SUPER_SHAPE,
)


def _tuned_super(ending: str, capabilities: Capabilities) -> Generator:
    name = f"{SUPER_DENSE.name}-{ending}"
    shape = replace(_SUPER_SHAPE, codec_parameters=_VAE_PARAMETERS)
    return Generator(f"nvidia/{name}", name, capabilities, shape, licence=SUPER_DENSE.licence)


def _in_fp8(dense: Generator) -> Generator:
    return replace(dense, id=f"{dense.id}@fp8", name=f"{dense.name}@fp8", packed=True, fp8=True)


NANO_FP8 = _in_fp8(NANO_DENSE)
_SUPERS = (
    SUPER_DENSE,
    _tuned_super("Text2Image", _TEXT_TO_IMAGE),
    _tuned_super("Text2Image-4Step", _TEXT_TO_IMAGE.distilled_to(4)),
    _tuned_super("Image2Video", _IMAGE_TO_VIDEO),
    _tuned_super("Image2Video-4Step", _IMAGE_TO_VIDEO_IN_4_STEPS),
)
# Those that the page's menus offer. Few machines hold a Super, so one has to be asked for by name.
GENERATORS = {
    model.id: model
    for model in (NANO_NVFP4, NANO_FP8, NANO_DENSE, EDGE_DENSE, POCKET, POCKET_DRIVE)
}
ALL_GENERATORS = GENERATORS | {row.id: row for each in _SUPERS for row in (each, _in_fp8(each))}
