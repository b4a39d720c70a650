"""List a repo's files, and fetch the chosen ones with progress."""

import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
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


def split_revision(place: str) -> tuple[str, str | None]:
    """`ID@revision` names a branch, a tag or a commit."""
    repo_id, _, revision = place.partition("@")
    return repo_id, revision or None


def short_name(place: str) -> str:
    repo_id, at, revision = place.partition("@")
    return repo_id.rpartition("/")[2] + at + revision


def cached_snapshots(place: str) -> list[Path]:
    """The cache's folders that may hold this model, whole or not, the current one first.

    It uses no network. `hf.scan_cache_dir` would read every file of every repo.
    """
    (repo_id, revision), current = split_revision(place), None
    with suppress(RevisionResolutionError, OSError, ValueError):
        api = hf.HfApi()
        current = api.resolve_revision(repo_id, revision=revision, local_files_only=True).resolved
    with suppress(OSError, ValueError):
        cache = _cache_folder(repo_id)
        # An older commit of main can stand in for it, but never a revision that was asked by name.
        named = {ref.read_text().strip() for ref in (cache / "refs").rglob("*") if ref.is_file()}
        folders = [
            path
            for path in (cache / "snapshots").iterdir()
            if path.name == current or not (revision or path.name in named)
        ]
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
    """A repo at one commit, so that a push during a download cannot mix two."""

    def __init__(self, place: str) -> None:
        self.id = place
        repo_id, self._wanted = split_revision(place)
        self._repo_id = repo_id
        with explained(repo_id):
            api = hf.HfApi()
            info = api.model_info(repo_id, revision=self._wanted, timeout=_ANSWER_SECONDS)
            self.revision = str(info.sha)
            tree = api.list_repo_tree(repo_id, recursive=True, revision=self.revision)
            self.sizes = {
                entry.path: entry.size for entry in tree if isinstance(entry, hf.RepoFile)
            }
        self.folder = _cache_folder(repo_id) / "snapshots" / self.revision

    def missing(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not (self.folder / name).exists()]

    def fetch_file(self, name: str, bar: type[tqdm] | None = None) -> Path:
        self._pin()
        with explained(self._repo_id):
            path = hf.hf_hub_download(
                self._repo_id,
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
            with explained(self._repo_id):
                # This notes the revision in the cache, for libraries that load it by name offline.
                resolve = partial(hf.HfApi().resolve_revision, revision=self._wanted)
                until_stopped(partial(resolve, self._repo_id), run)
            if missing := self.missing(names):
                self._download(missing, label, run)
        finally:
            _downloading.release()
        return self.folder

    def _pin(self) -> None:
        """Gives the commit a lasting name, so that it is never taken for an older main."""
        ref = _cache_folder(self._repo_id) / "refs" / "pinned" / self.revision
        if self._wanted and not ref.exists():
            with explained(self._repo_id):
                ref.parent.mkdir(parents=True, exist_ok=True)
                ref.write_text(self.revision)

    def _download(self, names: list[str], label: str, run: RunContext) -> None:
        total, done = sum(self.sizes[name] for name in names), 0
        with explained(self._repo_id):
            self.folder.mkdir(parents=True, exist_ok=True)
            _clear_killed_downloads(_cache_folder(self._repo_id))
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
    for blob in repo.glob("blobs/*.incomplete"):
        lock = repo.parent / ".locks" / repo.name / f"{blob.name.partition('.')[0]}.lock"
        with suppress(OSError), FileLock(lock, timeout=0):
            blob.unlink()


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
