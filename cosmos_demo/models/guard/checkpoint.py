"""The files of the guards."""

from pathlib import Path

from cosmos_demo import hub
from cosmos_demo.catalog.guards import TEXT_GUARD, Guard
from cosmos_demo.models.checkpoint_errors import incomplete

_FACE_DETECTOR = "face_blur_filter/Resnet50_Final.pth"
_CLASSIFIER = "model.safetensors"


def files(guard: Guard) -> hub.Files:
    """Each one's weights are fetched last, so that a snapshot that has them has everything."""
    weights = _CLASSIFIER if guard.id == TEXT_GUARD.id else _FACE_DETECTOR

    def check_whole(folder: Path) -> None:
        if not (folder / weights).is_file():
            raise incomplete(guard.name, f"{weights} is missing")

    def needed(repo: hub.Repo) -> list[str]:
        if weights not in repo.sizes:
            raise incomplete(guard.name, f"{weights} is missing")
        if weights == _CLASSIFIER:
            others = [name for name in repo.sizes if name.endswith((".json", ".jinja", ".txt"))]
        else:
            others = [name for name in repo.sizes if name.startswith("blocklist/")]
        # A gated repo lists its files to anyone; this is the first request that it refuses.
        repo.fetch_file(min([*others, weights], key=repo.sizes.__getitem__))
        return [*others, weights]

    return hub.Files(guard.id, guard.name, check_whole, needed)
