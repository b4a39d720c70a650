"""Silence transformers and diffusers on the thread that loads a model, and on no other."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

_quiet = ContextVar("quiet", default=False)
# Loads may overlap: the first puts the filters in, and the last takes them out.
_lock, _restore, _loads = threading.Lock(), ExitStack(), 0


@contextmanager
def quiet_libraries() -> Iterator[None]:
    global _loads
    with _lock:
        _install_filters()
        _loads += 1
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)
        with _lock:
            _loads -= 1
            if not _loads:
                _restore.close()


def _is_heard(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR or not _quiet.get()


def _install_filters() -> None:
    import transformers

    def make_bar(bar: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if _quiet.get():
            return bar(*arguments, **options | {"disable": True})
        return earlier(bar, arguments, options) if earlier else bar(*arguments, **options)

    if not _loads:
        earlier = transformers.logging.set_tqdm_hook(make_bar)
        _restore.callback(transformers.logging.set_tqdm_hook, earlier)
    diffusers = sys.modules.get("diffusers")
    # Its bars have no hook, only this switch for the whole process.
    if diffusers and diffusers.logging.is_progress_bar_enabled():
        diffusers.logging.disable_progress_bar()
        _restore.callback(diffusers.logging.enable_progress_bar)
    for library in filter(None, [transformers, diffusers]):
        for handler in library.logging.get_logger().handlers:
            handler.addFilter(_is_heard)
            _restore.callback(handler.removeFilter, _is_heard)
