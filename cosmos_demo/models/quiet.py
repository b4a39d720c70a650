"""Silence transformers and diffusers while a model loads, and then put them back as they were."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# The settings are the whole process's, and loads may overlap: the last to end restores them.
_lock, _restore, _loads = threading.Lock(), ExitStack(), 0


@contextmanager
def quiet_libraries() -> Iterator[None]:
    global _loads
    with _lock:
        _silence()
        _loads += 1
    try:
        yield
    finally:
        with _lock:
            _loads -= 1
            if not _loads:
                _restore.close()


def _silence() -> None:
    import transformers

    # Its disable_progress_bar would also reset the bars of huggingface_hub.
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, arguments, options: bar(*arguments, **options | {"disable": True})
    )
    _restore.callback(transformers.logging.set_tqdm_hook, hook)
    diffusers = sys.modules.get("diffusers")
    if diffusers and diffusers.logging.is_progress_bar_enabled():
        diffusers.logging.disable_progress_bar()
        _restore.callback(diffusers.logging.enable_progress_bar)
    for library in filter(None, [transformers, diffusers]):
        _restore.callback(library.logging.set_verbosity, library.logging.get_verbosity())
        library.logging.set_verbosity_error()
