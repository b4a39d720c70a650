"""Leave the pool fit for the next request after one has run out of memory."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from cosmos_demo.catalog import Model
from cosmos_demo.engines.pool import Pool
from cosmos_demo.errors import Outage, is_out_of_memory
from cosmos_demo.models.kinds import kind_of


@contextmanager
def surviving_oom(pool: Pool, model: Model) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        # Its frames keep the failed step's tensors alive.
        traceback.clear_frames(error.__traceback__)
        pool.drop_caches()
        setting = kind_of(model).memory_setting
        raise Outage(
            f"{model.name} ran out of memory.",
            f"Close other programs, lower {setting}, or choose a smaller model.",
        ) from None
