"""Named machines to plan for, each as if idle and with its runtimes installed."""

from cosmos_demo.backends.tensorrt.versions import modules_for
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import ZEROGPU, CpuSpeed, EdgeLlm, Gpu, Hardware, Memory, Runtime

_GIB = 2**30
_HOST = Memory(64 * _GIB, 60 * _GIB)
# What CUDA's own context takes, and on unified memory the system and the app too.
_TAKEN_ON_A_CARD, _TAKEN_ON_UNIFIED = _GIB // 2, 9 * _GIB // 4


# As measured on two cores of a Skylake Xeon at 2 GHz, which most laptops outrun.
_TWO_CORES = CpuSpeed(100e9, 13e9, 58e9, 20e9, 150e9)


def _machine(
    name: str, capability: tuple[int, int], gibibytes: float, *, unified: bool = False
) -> Hardware:
    total, jetson = int(gibibytes * _GIB), name.startswith("Jetson")
    memory = Memory(total, total - (_TAKEN_ON_UNIFIED if unified else _TAKEN_ON_A_CARD))
    return Hardware(
        memory if unified else _HOST,
        Gpu(name, capability, memory, unified),
        tensorrt=Runtime(modules_for(capability)[0], "assumed"),
        jetson=jetson,
        edge_llm=EdgeLlm("assumed", "assumed") if jetson else None,
    )


def _mac(name: str, gibibytes: int) -> Hardware:
    """Metal lets the GPU use two thirds of the memory."""
    memory = Memory(gibibytes * _GIB, gibibytes * _GIB * 2 // 3)
    gpu = Gpu(name, (0, 0), memory, unified=True, device="mps")
    return Hardware(memory, gpu, onnxruntime="assumed")


MACHINES = {
    "cpu": Hardware(Memory(16 * _GIB, 14 * _GIB), onnxruntime="assumed", cpu_speed=_TWO_CORES),
    "macbook": _mac("16 GB MacBook", 16),
    "t4": _machine("Tesla T4", (7, 5), 15),
    "a10g": _machine("A10G", (8, 6), 22.5),
    "a100": _machine("A100 80GB", (8, 0), 80),
    "l40s": _machine("L40S", (8, 9), 45),
    "h100": _machine("H100", (9, 0), 79.5),
    "b200": _machine("B200", (10, 0), 179),
    "rtx-3060": _machine("GeForce RTX 3060", (8, 6), 12),
    "rtx-4090": _machine("GeForce RTX 4090", (8, 9), 24),
    "rtx-5090": _machine("GeForce RTX 5090", (12, 0), 32),
    "orin-nano": _machine("Jetson Orin Nano", (8, 7), 7.4, unified=True),
    "agx-orin": _machine("Jetson AGX Orin", (8, 7), 61, unified=True),
    "thor": _machine("Jetson AGX Thor", (11, 0), 122, unified=True),
    "dgx-spark": _machine("DGX Spark", (12, 1), 119, unified=True),
    "zerogpu": Hardware(_HOST, ZEROGPU, zerogpu=True),
}


def assumed_machine(name: str) -> Hardware:
    try:
        return MACHINES[name.casefold()]
    except KeyError:
        problem = f"There is no machine called {name!r}."
        raise UserError(problem, f"Choose from {', '.join(MACHINES)}.") from None
