"""List a repo's files, and fetch the chosen ones with progress."""

import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hf
from filelock import FileLock
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, RevisionResolutionError
from huggingface_hub.file_download import repo_folder_name
from tqdm import tqdm

from cosmos_demo.errors import Stopped, UserError
from cosmos_demo.events import Progress
from cosmos_demo.hub.errors import disk_full, explained
from cosmos_demo.hub.waiting import POLL_SECONDS, until_stopped
from cosmos_demo.run import RunContext
from cosmos_demo.units import format_bytes

_ANSWER_SECONDS = 15
# The disk check and the cancelling of Xet transfers both assume one download at a time.
_downloading = threading.Lock()
# The progress of that one, for those who wait.
_latest = [Progress("Waiting for another download")]


def cached_snapshots(repo_id: str) -> list[Path]:
    """The cache's folder for each revision, whole or not, the current one first.

    It uses no network. `hf.scan_cache_dir` would read every file of every repo.
    """
    current = None
    with suppress(RevisionResolutionError, OSError, ValueError):
        current = hf.HfApi().resolve_revision(repo_id, local_files_only=True).resolved
    with suppress(OSError, ValueError):
        folders = (_cache_folder(repo_id) / "snapshots").iterdir()
        return sorted(folders, key=lambda path: (path.name != current, -path.stat().st_mtime))
    return []


def has_token() -> bool:
    return hf.get_token() is not None


def download_obstacle(repo_id: str, size: int, seconds: float) -> str:
    """Why `size` bytes of this repo could not be downloaded, or "" if nothing is in the way."""
    cache = Path(constants.HF_HUB_CACHE).absolute()
    if shutil.disk_usage(next(filter(Path.exists, (cache, *cache.parents)))).free < size:
        return f"it needs {format_bytes(size)} of free disk space"
    # The library's own timeout does not cover looking up the Hub's address.
    run, url = RunContext(), hf.hf_hub_url(repo_id, "config.json")
    timer = threading.Timer(seconds, run.stop.set)
    timer.start()
    try:
        with explained(repo_id):
            until_stopped(lambda: hf.get_hf_file_metadata(url, timeout=_ANSWER_SECONDS), run)
    except (Stopped, UserError) as error:
        refused = isinstance(error.__cause__, HfHubHTTPError)
        return f"the Hugging Face Hub {'refused it' if refused else 'cannot be reached'}"
    finally:
        timer.cancel()
    return ""


class Repo:
    """A repo at its newest revision, so that a push during a download cannot mix two."""

    def __init__(self, repo_id: str) -> None:
        self.id = repo_id
        with explained(repo_id):
            api = hf.HfApi()
            self.revision = str(api.model_info(repo_id, timeout=_ANSWER_SECONDS).sha)
            tree = api.list_repo_tree(repo_id, recursive=True, revision=self.revision)
            self.sizes = {
                entry.path: entry.size for entry in tree if isinstance(entry, hf.RepoFile)
            }
        self.folder = _cache_folder(repo_id) / "snapshots" / self.revision

    def missing(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not (self.folder / name).exists()]

    def fetch_file(self, name: str, bar: type[tqdm] | None = None) -> Path:
        with explained(self.id):
            path = hf.hf_hub_download(
                self.id,
                name,
                revision=self.revision,
                tqdm_class=bar or _bar_class(lambda count: None),
            )
        return Path(str(path))

    def fetch(self, names: Iterable[str], label: str, run: RunContext) -> Path:
        """Download what is missing, in order. An older revision stands until this is whole."""
        while not _downloading.acquire(timeout=POLL_SECONDS):
            run.check()
            run.emit(_latest[0])
        try:
            with explained(self.id):
                # This notes the revision in the cache, for libraries that load it by name offline.
                until_stopped(lambda: hf.HfApi().resolve_revision(self.id), run)
            if missing := self.missing(names):
                self._download(missing, label, run)
        finally:
            _downloading.release()
        return self.folder

    def _download(self, names: list[str], label: str, run: RunContext) -> None:
        total, done = sum(self.sizes[name] for name in names), 0
        with explained(self.id):
            self.folder.mkdir(parents=True, exist_ok=True)
            _clear_killed_downloads(_cache_folder(self.id))
            free = shutil.disk_usage(self.folder).free
        if total > free:
            raise disk_full(self.id, f": {format_bytes(total)} needed, {format_bytes(free)} free")

        def report() -> None:
            detail = f"{format_bytes(done)} of {format_bytes(total)}"
            _latest[0] = Progress(f"Downloading {label}", min(done / max(total, 1), 1.0), detail)
            run.emit(_latest[0])

        def count(more: float) -> None:
            nonlocal done
            done += int(more)
            if run.cancels_downloads:
                raise Stopped

        def download() -> None:
            for name in names:
                count(0)
                self.fetch_file(name, _bar_class(count))

        report()
        try:
            until_stopped(download, run, report)
        except Stopped:
            _cancel_xet_transfer()
            raise
        done = total
        report()


def _cache_folder(repo_id: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / repo_folder_name(repo_id=repo_id, repo_type="model")


def _clear_killed_downloads(repo: Path) -> None:
    """The Hub's library neither resumes nor deletes them. A live one holds its blob's lock."""
    for partial in repo.glob("blobs/*.incomplete"):
        lock = repo.parent / ".locks" / repo.name / f"{partial.name.partition('.')[0]}.lock"
        with suppress(OSError), FileLock(lock, timeout=0):
            partial.unlink()


def _bar_class(count: Callable[[float], None]) -> type[tqdm]:
    class SilentBar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            count(n or 0)

        # With these two, Xet reports network bytes apart, and they are not counted twice.
        def update_transfer(self, n: float) -> None: ...

        def set_transfer_postfix_str(self, text: str, refresh: bool) -> None: ...

    return SilentBar


def _cancel_xet_transfer() -> None:
    """Xet transfers run in native code, which an exception from the progress bar cannot stop."""
    with suppress(ImportError):
        from huggingface_hub.utils._xet import abort_xet_session

        abort_xet_session()
