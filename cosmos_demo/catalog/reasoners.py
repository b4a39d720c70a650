"""The models that answer questions."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal

PIXELS_PER_TOKEN = 32 * 32
PATCHES_PER_TOKEN = 4
MOST_PICTURE_TOKENS = 4096
# Reason2 and Nano were trained on this exact text, so it is part of their interface.
THINKING_INSTRUCTION = (
    "Answer the question using the following format:\n\n<think>\nYour reasoning.\n</think>\n\n"
    "Write your final answer immediately after the </think> tag."
)


class Thinking(Enum):
    """How a family is made to think."""

    INSTRUCTED = "an instruction after the question; the model writes both tags"
    TEMPLATE = "a switch in the chat template, which opens the tag itself"
    PROMPTED = "the model cannot think; it is asked to describe the scene, then to answer"
    OWN = "nothing is known of the model, so it thinks or not as it was trained to"


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float = 1.0
    top_k: int = 20
    presence_penalty: float = 0.0


@dataclass(frozen=True)
class Family:
    model_type: str
    thinking: Thinking
    system_prompt: str
    thinking_sampling: Sampling
    direct_sampling: Sampling
    max_tokens: int
    frames: int
    frame_limit: int
    max_side: int
    # Shared by all frames of a clip. None where every frame is encoded at one fixed size.
    total_pixels: int | None
    clip_tokens: int
    # The longest conversation, and the most tokens that all cached clips hold together.
    context_tokens: int
    # How many neighbouring frames share their tokens.
    frames_per_token: int = 2
    stand_in: bool = False
    exports_to_tensorrt: bool = True
    runs_on_edge_llm: bool = True
    # Whether its TensorRT engine is FP8 wherever the GPU has that.
    fp8_by_default: bool = True
    # The module with its `ADAPTER`. One that starts with a dot is in models/reasoners/families/.
    adapter: str = ".qwen3_vl"
    # False leaves it to PyTorch on a CPU, and its adapter then describes no vision tower.
    exports_to_onnx: bool = True


REASON2 = Family(
    model_type="qwen3_vl",
    thinking=Thinking.INSTRUCTED,
    system_prompt="You are a helpful assistant.",
    thinking_sampling=Sampling(temperature=0.6, top_p=0.95),
    direct_sampling=Sampling(temperature=0.7, top_p=0.8, presence_penalty=1.5),
    max_tokens=4096,
    frames=64,
    frame_limit=512,
    max_side=1920,
    total_pixels=8192 * PIXELS_PER_TOKEN,
    clip_tokens=4096,
    context_tokens=16384,
)
NANO = replace(REASON2, model_type="cosmos3_omni", runs_on_edge_llm=False)
# Edge does not pair frames, so the same pixels cost it twice the tokens.
EDGE = replace(
    REASON2,
    model_type="cosmos3_edge",
    thinking=Thinking.TEMPLATE,
    clip_tokens=8192,
    context_tokens=20480,
    frames_per_token=1,
    # NVIDIA found that FP8 changed all of Edge's answers about media, and was hardly faster.
    fp8_by_default=False,
    adapter=".cosmos3_edge",
)
SMOLVLM = Family(
    model_type="smolvlm",
    thinking=Thinking.PROMPTED,
    system_prompt="",
    thinking_sampling=Sampling(temperature=0.3, top_p=0.9),
    direct_sampling=Sampling(temperature=0.3, top_p=0.9),
    max_tokens=384,
    frames=8,
    frame_limit=64,
    max_side=512,
    total_pixels=None,
    clip_tokens=4096,
    context_tokens=8192,
    frames_per_token=1,
    stand_in=True,
    exports_to_tensorrt=False,
    runs_on_edge_llm=False,
    adapter=".smolvlm",
)
# Every frame is one tile of 256 tokens. A single picture is cut into as many as 13.
INTERNVL3 = Family(
    model_type="internvl",
    thinking=Thinking.PROMPTED,
    system_prompt="",
    thinking_sampling=Sampling(temperature=0.3, top_p=0.9),
    direct_sampling=Sampling(temperature=0.3, top_p=0.9),
    max_tokens=1024,
    frames=16,
    frame_limit=32,
    max_side=1344,
    total_pixels=None,
    clip_tokens=8192,
    context_tokens=12288,
    frames_per_token=1,
    exports_to_tensorrt=False,
    exports_to_onnx=False,
    adapter=".internvl3",
)

FAMILIES = {family.model_type: family for family in (REASON2, NANO, EDGE, SMOLVLM, INTERNVL3)}


@dataclass(frozen=True)
class Shape:
    """The sizes that decide how much memory a reasoner needs."""

    parameters: int
    layers: int
    hidden: int
    mlp: int
    kv_width: int
    vision_hidden: int
    vision_mlp: int
    # Of the Linears in the language model's layers, which are what gets quantized.
    layer_parameters: int
    vocabulary: int = 0
    vision_layers: int = 0

    @property
    def vision_parameters(self) -> int:
        """Of the Linears in the vision tower's layers."""
        return (
            self.vision_layers * self.vision_hidden * (4 * self.vision_hidden + 2 * self.vision_mlp)
        )


@dataclass(frozen=True)
class Reasoner:
    id: str
    name: str
    family: Family
    shape: Shape
    gated: bool = False
    licence: str = ""
    # The kind of server that runs it, for a model that does not run here.
    server: str = ""
    # For a checkpoint that is stored quantized: "fp8", "nvfp4" or "int4", and whose format it is.
    packing: str = ""
    quant_method: str = ""
    # How its files become a checkpoint that transformers loads, if they are not one already.
    conversion: Literal["", "lora", "links", "internvl_chat"] = ""
    # The model that a LoRA adapter is merged into, or that lends a fine-tune its processor.
    base: "Reasoner | None" = None
    # The backend and precision that one request insists on, such as "torch bf16".
    via: str = ""

    @property
    def key(self) -> str:
        return f"{self.id} via {self.via}" if self.via else self.id


_NVIDIA_LICENCE = "NVIDIA Open Model License"
_SHAPE_8B = Shape(8_767_123_696, 36, 4096, 12288, 1024, 1152, 4304, 6_945_767_424, 151936, 27)

REASON2_2B = Reasoner(
    "nvidia/Cosmos-Reason2-2B",
    "Cosmos-Reason2-2B",
    REASON2,
    Shape(2_438_696_960, 28, 2048, 6144, 1024, 1024, 4096, 1_409_286_144, 151936, 24),
    gated=True,
    licence=_NVIDIA_LICENCE,
)
COSMOS3_EDGE = Reasoner(
    "nvidia/Cosmos3-Edge",
    "Cosmos3-Edge",
    EDGE,
    Shape(2_435_616_496, 28, 2048, 9216, 1024, 1152, 4304, 1_409_286_144, 131072, 27),
    licence="OpenMDW-1.1",
)
STAND_IN = Reasoner(
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
    "SmolVLM2-500M",
    SMOLVLM,
    Shape(507_482_304, 32, 960, 2560, 320, 768, 3072, 314_572_800, 49280, 12),
    licence="Apache-2.0",
)
REASONERS = {
    model.id: model
    for model in (
        REASON2_2B,
        replace(
            REASON2_2B, id="nvidia/Cosmos-Reason2-8B", name="Cosmos-Reason2-8B", shape=_SHAPE_8B
        ),
        replace(
            REASON2_2B,
            id="nvidia/Cosmos-Reason2-32B",
            name="Cosmos-Reason2-32B",
            shape=Shape(
                33_357_390_064, 64, 5120, 25600, 1024, 1152, 4304, 31_205_621_760, 151936, 27
            ),
        ),
        COSMOS3_EDGE,
        Reasoner("nvidia/Cosmos3-Nano", "Cosmos3-Nano", NANO, _SHAPE_8B, licence="OpenMDW-1.1"),
        STAND_IN,
    )
}
