"""Where a reasoner's checkpoint comes from: as it is stored, or converted once into the app's home.

A converted checkpoint is a plain one, so every backend reads it as it reads any other.
"""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cosmos_demo import hub
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.models.reasoners import checkpoint
from cosmos_demo.run import RunContext
from cosmos_demo.settings import home
from cosmos_demo.storage import atomically

# A part of each converted folder's name, so that a new way of converting makes them again.
_FORMAT = 1
_NO_ROOM = "Set COSMOS_DEMO_HOME to a folder that you can write, on a disk with room for the model."


def files(model: Reasoner) -> hub.Files:
    if not model.conversion:
        return checkpoint.files_at(model.id, model.name)
    if model.conversion == "lora":
        own = checkpoint.adapter_files_at(model.id, model.name)
    else:
        parts = [checkpoint.TOKENIZER] if model.conversion == "internvl_chat" else []
        own = checkpoint.files_at(model.id, model.name, parts)
    sources = [own]
    if model.base and model.conversion == "lora":
        sources.append(files(model.base))
    elif model.base:
        sources.append(checkpoint.processor_files_at(model.base.id, model.base.name))
    return _Converted(
        own.place, own.name, own.check_whole, own.needed, model=model, sources=sources
    )


def obstacle(model: Reasoner, seconds: float) -> str:
    """Why it is not at hand and cannot be downloaded, or "" if it can. It answers in `seconds`."""
    if files(model).find():
        return ""
    if model.gated and not hub.has_token():
        return "it needs a Hugging Face token"
    # In 16 bits, and half as much again for what a backend makes of it.
    return hub.download_obstacle(model.id, 3 * model.shape.parameters, seconds)


def what_to_copy(name: str, exists: Callable[[str], bool], base: str) -> str:
    """Every file of each part that it lacks: vocab.json is of no use without merges.txt."""
    files = [file for part in checkpoint.PROCESSOR if part.lacking(exists) for file in part.names]
    return f"From {base}, copy each of these files that it has into {name}: {', '.join(files)}."


@dataclass(frozen=True, kw_only=True)
class _Converted(hub.Files):
    model: Reasoner
    # The model's own files, then its base's.
    sources: list[hub.Files]

    def find(self) -> Path | None:
        found = [folder for source in self.sources if (folder := source.find())]
        folder = self._folder(found)
        return folder if len(found) == len(self.sources) and folder.is_dir() else None

    def download_bytes(self) -> int:
        return sum(source.download_bytes() for source in self.sources)

    def fetch(self, run: RunContext) -> Path:
        own = self.sources[0].fetch(run)
        self.check_whole(own)
        found = [own, *(self._fetch_base(source, own, run) for source in self.sources[1:])]
        folder = self._folder(found)
        while not folder.is_dir():
            run.check()
            run.progress(f"Preparing {self.name}, which is done only once")
            try:
                with FileLock(f"{folder.parent}.lock", timeout=0.25):
                    self._convert(found, folder, run)
            except Timeout:
                continue
            except OSError as error:
                problem = f"{folder.parent} cannot be written: {error.strerror}."
                raise UserError(problem, _NO_ROOM) from error
        return folder

    def _fetch_base(self, base: hub.Files, own: Path, run: RunContext) -> Path:
        try:
            return base.fetch(run)
        except UserError as error:
            if self.model.conversion == "lora":
                raise
            raise UserError(
                f"{self.name} has no whole processor of its own. {error.problem}",
                what_to_copy(self.name, checkpoint.in_folder(own), base.name),
            ) from error

    def _convert(self, found: list[Path], folder: Path, run: RunContext) -> None:
        if folder.is_dir():
            return  # Another process has just made it.
        # Earlier revisions, and whatever a kill left.
        shutil.rmtree(folder.parent, ignore_errors=True)
        own = found[0]
        with atomically(folder, _NO_ROOM) as draft:
            draft.mkdir()
            if self.model.conversion == "internvl_chat":
                from cosmos_demo.models.reasoners.internvl_chat import convert

                convert(self.name, own, draft, run)
                return
            if self.model.conversion == "lora":
                from cosmos_demo.models.reasoners.lora import merge

                merge(self.model, own, found[1], draft, run)
            else:
                _link(own, checkpoint.model_files(self.name, own), draft)
            for part in checkpoint.PROCESSOR:
                source = found[-1] if part.lacking(checkpoint.in_folder(own)) else own
                _link(source, filter(checkpoint.in_folder(source), part.names), draft)

    def _folder(self, found: list[Path]) -> Path:
        readable = re.sub(r"[^A-Za-z0-9-]+", "_", self.name)[:40]
        revision = _digest(_FORMAT, *map(hub.revision_of, found))
        return home() / "checkpoints" / f"{readable}-{_digest(self.place)}" / revision


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def _link(source: Path, names: Iterable[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        # Windows allows links only in its developer mode.
        with suppress(OSError):
            (target / name).symlink_to(source / name)
        if not (target / name).exists():
            shutil.copyfile(source / name, target / name)
