"""Whether and how one backend can run one model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from cosmos_demo.hardware import Hardware
from cosmos_demo.units import format_bytes

BYTES_PER_VALUE = {"fp32": 4, "bf16": 2, "fp16": 2}
TORCH_DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}
# Kernel workspaces and the allocator's slack.
RUNTIME_BYTES = 300_000_000
_FIRST_CAPABILITY_WITH_BF16 = (8, 0)


@dataclass(frozen=True)
class Footprint:
    weights: int
    cache: int
    # Needed only while it computes, which one model does at a time.
    working: int

    @property
    def resident(self) -> int:
        return self.weights + self.cache

    @property
    def total(self) -> int:
        return self.resident + self.working


@dataclass(frozen=True)
class Speed:
    """A prediction for a reasoner."""

    text_seconds: float
    seconds_a_clip_token: float
    tokens_per_second: float

    def first_token_seconds(self, clip_tokens: int) -> float:
        return self.text_seconds + clip_tokens * self.seconds_a_clip_token


@dataclass(frozen=True)
class Plan:
    backend: str
    arithmetic: str
    runs: bool
    reason: str
    footprint: Footprint
    # Weights that are used once a request stay in system memory, and are copied over for that.
    offloaded: bool = False
    # A packed generation tower is dequantized once, not at every step.
    unpacked: bool = False
    # The form of the weights, where that is narrower than the arithmetic.
    packing: str = ""
    # A reasoner's longest conversation, where memory makes it shorter than its family's.
    context_tokens: int | None = None
    # A command after which it would run.
    remedy: str = ""
    # True if `cosmos-demo build` would make it run.
    buildable: bool = False
    # Its entry in `Builds`, where that is not its label.
    build_name: str = ""
    # It is used only if `--precision` names it.
    on_request: bool = False
    # Only on a CPU, where it decides the default model and how much of a clip it sees.
    speed: Speed | None = None
    # Where it computes, if not on the machine's own device.
    device_name: str = ""

    @property
    def precision(self) -> str:
        return self.packing or self.arithmetic

    @property
    def build_key(self) -> str:
        return self.build_name or self.label

    @property
    def label(self) -> str:
        return f"{self.backend} {self.precision.upper()}".strip()


@dataclass(frozen=True)
class BuildStatus:
    """The state of something that a backend built. If unchecked, it is checked at first use."""

    state: Literal["unchecked", "passed", "failed", "stale"]
    reason: str


# By each plan's `build_key`. What was never built is absent.
Builds = Mapping[str, BuildStatus]
NO_BUILDS: Builds = MappingProxyType({})
# Of a plan that computes in FP16. Once one has met this, the others would too.
OVERFLOWED = BuildStatus("failed", "Its numbers overflowed in FP16.")


def precisions(hardware: Hardware, *, cpu_bf16_first: bool = False) -> dict[str, str]:
    """The precisions to try, in order, each with the reason for it."""
    if hardware.gpu and hardware.gpu.bf16_failed:
        return {"fp16": "FP16, because this GPU did not pass its check in BF16"}
    if hardware.gpu and (hardware.apple or hardware.gpu.capability >= _FIRST_CAPABILITY_WITH_BF16):
        return {"bf16": "BF16 is the precision that the weights are published in"}
    if hardware.gpu:
        return {"fp16": "FP16, because this GPU has no BF16"}
    if cpu_bf16_first:
        return {"bf16": "This CPU computes in BF16, the precision of the weights"}
    return {
        "fp32": "FP32 is the fastest precision on most CPUs",
        "bf16": "BF16 halves the memory, but is slow on most CPUs",
    }


def live_values(hidden: int, mlp: int) -> int:
    """For each token, the values that are alive together at the widest point of a layer."""
    return 8 * hidden + 3 * mlp


def fit_together(footprints: Iterable[Footprint]) -> int:
    """The memory that these need to stay loaded."""
    each = list(footprints)
    return sum(one.resident for one in each) + max(one.working for one in each)


def need_sentence(footprint: Footprint, precision: str, hardware: Hardware) -> str:
    return (
        f"It needs about {format_bytes(footprint.total)} in {precision.upper()}, and the "
        f"{hardware.device_name} has {format_bytes(hardware.memory.free)} of memory free."
    )
