"""One model's files: in a folder, in the cache, or still to be fetched."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cosmos_demo.errors import UserError
from cosmos_demo.hub.repo import Repo, cached_snapshots
from cosmos_demo.hub.waiting import until_stopped
from cosmos_demo.run import RunContext

_SOURCES = (".safetensors", ".bin", ".json")
# An engine may be built into its checkpoint's own folder.
_ENGINE_MANIFEST = "cosmos-demo-engine.json"


@dataclass(frozen=True)
class Files:
    # A Hub id, which may end in `@revision`, or the absolute path of a folder.
    place: str
    name: str
    # Raises a `UserError` for a folder that lacks something.
    check_whole: Callable[[Path], object]
    needed: Callable[[Repo], list[str]]
    # The catalog's models do not change. A fine-tune's repo may have been pushed to.
    settled: bool = True

    def find(self) -> Path | None:
        """The folder, if the model can be loaded with no network."""
        if Path(self.place).is_absolute():
            return Path(self.place) if Path(self.place).is_dir() else None
        for folder in cached_snapshots(self.place):
            with suppress(UserError):
                self.check_whole(folder)
                return folder
        return None

    def fetch(self, run: RunContext) -> Path:
        at_hand = self.find()
        if at_hand and (self.settled or Path(self.place).is_absolute()):
            return at_hand
        run.progress(f"Looking up {self.name}")
        try:
            repo = until_stopped(lambda: Repo(self.place), run)
        except UserError:
            if at_hand:
                return at_hand
            raise
        return repo.fetch(until_stopped(lambda: self.needed(repo), run), self.name, run)

    def download_bytes(self) -> int:
        """What the first use would download. Raises what the download would."""
        if self.find():
            return 0
        repo = Repo(self.place)
        return sum(repo.sizes[name] for name in repo.missing(self.needed(repo)))


def revision_of(source: Path) -> str:
    """A name for a checkpoint's present contents, which changes when its files do."""
    if source.parent.name == "snapshots":
        return source.name  # The Hub's commit.
    facts = []
    # Not all the way down, where a training run keeps its intermediate checkpoints.
    for pattern in ("*", "transformer/*", "transformer/*/*", "vision_encoder/*"):
        for file in sorted(source.glob(pattern)):
            if file.suffix in _SOURCES and file.name != _ENGINE_MANIFEST and file.is_file():
                facts.append((file.name, file.stat().st_size, file.stat().st_mtime_ns))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
