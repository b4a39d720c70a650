"""NVIDIA's face blur. A guard and a generator's previews share one copy of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from cosmos_demo.catalog.guards import Guard
from cosmos_demo.errors import UserError, is_out_of_memory
from cosmos_demo.models.offload import on_device

_FRAMES_AT_ONCE = 4
_filters: WeakValueDictionary[Guard, Any] = WeakValueDictionary()


def load_face_filter(guard: Guard) -> Any:
    """It stays in system memory, for as long as a caller holds it."""
    if (face_filter := _filters.get(guard)) is None:
        with nvidia_guardrail(guard) as package:
            face_filter = _filters[guard] = package.RetinaFaceFilter(guard.id)
    return face_filter


def blur_faces(
    face_filter: Any,
    frames: np.ndarray,
    device: torch.device | str,
    report: Callable[[float], None],
) -> np.ndarray:
    """`report` gets the fraction done, and may raise."""
    blurred = frames.copy()
    with on_device([face_filter], device), torch.no_grad():
        for start in range(0, len(frames), _FRAMES_AT_ONCE):
            report(start / len(frames))
            batch = slice(start, start + _FRAMES_AT_ONCE)
            blurred[batch] = face_filter.postprocess(blurred[batch])
    return blurred


@contextmanager
def nvidia_guardrail(guard: Guard) -> Iterator[Any]:
    """NVIDIA's module. A failure to import it, or to load its parts, becomes a `UserError`."""
    try:
        with torch.no_grad():  # The import switches gradients off, which leaving this undoes.
            from cosmos_guardrail import cosmos_guardrail

        yield cosmos_guardrail
    except Exception as error:  # OpenCV, NLTK and the Hub each fail in their own way.
        if is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:160]
        raise UserError(
            f"{guard.name} does not load ({type(error).__name__}: {cause}).",
            "On a server, OpenCV needs the system packages libgl1 and libglib2.0-0.",
        ) from error
