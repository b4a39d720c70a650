"""What a machine has, as a frozen record. `engines/detect.py` fills it in."""

from dataclasses import dataclass, replace

# The first compute capability with tensor cores for each format, and GPUs that have it.
TENSOR_CORES = {
    "fp8": ((8, 9), "an RTX 40 or an H100"),
    "fp4": ((10, 0), "an RTX 50, a B200 or a Thor"),
}


@dataclass(frozen=True)
class GpuTrouble:
    problem: str
    remedy: str
    command: str
    effect: str = "Models run on the CPU for now."

    def __str__(self) -> str:
        return f"{self.problem} {self.effect} {self.remedy}\n  {self.command}"


@dataclass(frozen=True)
class Runtime:
    """An installed TensorRT."""

    module: str
    version: str

    def __str__(self) -> str:
        return f"{'TensorRT-RTX' if self.module.endswith('_rtx') else 'TensorRT'} {self.version}"


@dataclass(frozen=True)
class EdgeLlm:
    command: str
    version: str = ""
    # Why it cannot run here. Its wheels match the system, CUDA, TensorRT and the GPU exactly.
    problem: str = ""


@dataclass(frozen=True)
class Memory:
    total: int
    free: int


@dataclass(frozen=True)
class Gpu:
    name: str
    # CUDA's compute capability. Apple's GPUs have none, and say (0, 0).
    capability: tuple[int, int]
    memory: Memory
    # Its memory is the system's, as on a Jetson or a Mac.
    unified: bool = False
    # The major version of CUDA that torch was built for.
    cuda: int = 13
    device: str = "cuda"
    # It gave wrong results in BF16, and right ones in FP16.
    bf16_failed: bool = False


@dataclass(frozen=True)
class CpuSpeed:
    """Measured on all cores. Operations a second, except where a comment says otherwise."""

    # In FP32 matrix products.
    flops: float
    # Bytes read from memory a second.
    bandwidth: float
    # In int8 products: of block-quantized weights with many rows, and with one.
    prompt_ops: float
    token_ops: float
    # In int8 products with one scale a row, which the vision tower uses.
    vision_ops: float


@dataclass(frozen=True)
class Hardware:
    ram: Memory
    # Only a GPU that torch can compute on. `trouble` describes one that is not used in full.
    gpu: Gpu | None = None
    trouble: GpuTrouble | None = None
    # Without instructions for it, a CPU is several times slower in BF16 than in FP32.
    cpu_has_bf16: bool = False
    # The installed TensorRT that suits the GPU.
    tensorrt: Runtime | None = None
    jetson: bool = False
    zerogpu: bool = False
    edge_llm: EdgeLlm | None = None
    # Its version.
    onnxruntime: str | None = None
    # Only where models run on the CPU.
    cpu_speed: CpuSpeed | None = None

    @property
    def device(self) -> str:
        return self.gpu.device if self.gpu else "cpu"

    @property
    def apple(self) -> bool:
        """Whether models run on the GPU of Apple silicon, which has nothing of CUDA's."""
        return self.device == "mps"

    @property
    def nvidia(self) -> bool:
        return self.gpu is not None and not self.apple

    @property
    def device_name(self) -> str:
        return self.gpu.name if self.gpu else "CPU"

    @property
    def memory(self) -> Memory:
        """The memory that models live in."""
        return self.gpu.memory if self.gpu else self.ram

    def has_tensor_cores(self, precision: str) -> bool:
        return self.gpu is not None and self.gpu.capability >= TENSOR_CORES[precision][0]

    def with_free(self, free: int) -> "Hardware":
        memory = Memory(self.memory.total, min(free, self.memory.total))
        if self.gpu is None:
            return replace(self, ram=memory)
        ram = memory if self.gpu.unified else self.ram
        return replace(self, ram=ram, gpu=replace(self.gpu, memory=memory))


# Its emulated CUDA reports the whole card, where a Space gets half. Past 42 GiB, quota doubles.
ZEROGPU = Gpu("RTX PRO 6000 (ZeroGPU)", (12, 0), Memory(48 * 2**30, 42 * 2**30))
