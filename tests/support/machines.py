"""Hardware facts to plan against."""

from dataclasses import replace

from cosmos_demo.hardware import CpuSpeed, Gpu, Hardware, Memory

GB = 10**9


def cpu(gigabytes=16, bf16=False):
    return Hardware(Memory(int(gigabytes * GB), int(gigabytes * GB)), cpu_has_bf16=bf16)


def gpu(gigabytes, capability=(8, 9), name="Test GPU", unified=False):
    memory = Memory(int(gigabytes * GB), int(gigabytes * GB))
    return Hardware(Memory(64 * GB, 64 * GB), Gpu(name, capability, memory, unified))


def laptop(gigabytes=16, times_as_fast=1.0):
    """A CPU with onnxruntime. At 1.0, Cosmos is just fast enough on it."""
    rates = (times_as_fast * 1e9 * rate for rate in (100, 12, 72, 30, 130))
    return replace(cpu(gigabytes), onnxruntime="1.0", cpu_speed=CpuSpeed(*rates))
