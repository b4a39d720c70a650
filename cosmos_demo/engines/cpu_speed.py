"""Measure this CPU, in a second or two, to predict how fast a model would be."""

import platform
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Literal

from pydantic import BaseModel

from cosmos_demo.errors import UserError
from cosmos_demo.hardware import CpuSpeed
from cosmos_demo.settings import home
from cosmos_demo.storage import write_json

_FRESH_SECONDS = 3600
_WIDTH, _ROWS, _TRIES = 2048, 128, 8
# Larger than a CPU's caches.
_BYTES_READ = 192 * 2**20


_measuring = threading.Lock()


class _Stored(BaseModel):
    format: Literal[1] = 1
    machine: str
    measured_at: float
    speed: CpuSpeed


def cpu_speed() -> CpuSpeed | None:
    """The best that was ever measured here, so that a busy moment does not change the defaults."""
    with _measuring:
        return _best_speed()


@cache
def _best_speed() -> CpuSpeed | None:

    import torch

    file, earlier = home() / "cpu-speed.json", None
    machine = f"{platform.node()}, {torch.get_num_threads()} threads"
    with suppress(OSError, ValueError):
        stored = _Stored.model_validate_json(file.read_bytes())
        if stored.machine == machine:
            if abs(time.time() - stored.measured_at) < _FRESH_SECONDS:
                return stored.speed
            earlier = asdict(stored.speed)
    try:
        speed = measure()
    except Exception:  # onnxruntime's errors share no base class, and PyTorch can still run.
        return None
    if earlier:
        speed = CpuSpeed(**{name: max(now, earlier[name]) for name, now in asdict(speed).items()})
    with suppress(UserError):
        stored = _Stored(machine=machine, measured_at=time.time(), speed=speed)
        write_json(file, stored.model_dump())
    return speed


def measure() -> CpuSpeed:
    import torch

    from cosmos_demo.backends.onnx.kernels import int8_products

    inputs, weight = torch.ones(_ROWS, _WIDTH), torch.ones(_WIDTH, _WIDTH)
    memory, a_row = torch.ones(_BYTES_READ // 4), 2 * _WIDTH**2
    # Before onnxruntime starts its threads, which would compete with torch's.
    multiplying, reading = _seconds(lambda: inputs @ weight.T), _seconds(memory.sum)
    prompt, token, vision = int8_products(weight, inputs)
    return CpuSpeed(
        flops=_ROWS * a_row / multiplying,
        bandwidth=_BYTES_READ / reading,
        prompt_ops=_ROWS * a_row / _seconds(prompt),
        token_ops=a_row / _seconds(token),
        vision_ops=_ROWS * a_row / _seconds(vision),
    )


def _seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(_TRIES))
