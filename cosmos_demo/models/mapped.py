"""Weights that are mapped from their files, and read only while they are needed."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from pathlib import Path

import torch


def page_releaser() -> Callable[[torch.Tensor], None]:
    """Gives a function that drops a mapped tensor's pages, which are read again if it is used.

    Otherwise they count as this process's memory until the whole file is closed. Call this after
    the model is loaded. A tensor that is not mapped is left alone, since dropping would zero it.
    """
    if sys.platform != "linux":
        return lambda tensor: None
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    files = [
        [int(edge, 16) for edge in addresses.split("-")]
        for addresses, _, _, _, inode, *_ in map(str.split, lines)
        if inode != "0"
    ]

    def release(tensor: torch.Tensor) -> None:
        start = -(-tensor.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        end = (tensor.data_ptr() + tensor.nbytes) // mmap.PAGESIZE * mmap.PAGESIZE
        if tensor.is_contiguous() and any(low <= start < end <= high for low, high in files):
            ctypes.CDLL(None).madvise(
                ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
            )

    return release
