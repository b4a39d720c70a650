"""Hardware facts to plan against."""

from cosmos_demo.hardware import Gpu, Hardware, Memory

GB = 10**9


def cpu(gigabytes=16, bf16=False):
    return Hardware(Memory(int(gigabytes * GB), int(gigabytes * GB)), cpu_has_bf16=bf16)


def gpu(gigabytes, capability=(8, 9), name="Test GPU", unified=False):
    memory = Memory(int(gigabytes * GB), int(gigabytes * GB))
    return Hardware(Memory(64 * GB, 64 * GB), Gpu(name, capability, memory, unified))
