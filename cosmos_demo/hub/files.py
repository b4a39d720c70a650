"""One model's files: in a folder, in the cache, or still to be fetched."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cosmos_demo.errors import UserError
from cosmos_demo.hub.repo import Repo, cached_snapshots
from cosmos_demo.hub.waiting import until_stopped
from cosmos_demo.run import RunContext


@dataclass(frozen=True)
class Files:
    # A Hub id, or the absolute path of a folder.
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
