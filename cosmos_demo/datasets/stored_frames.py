"""A LeRobot camera whose frames are pictures inside a Parquet file."""

import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from cosmos_demo.errors import UserError
from cosmos_demo.media.memory_frames import MemoryFrames

_FORMATS = ("PNG", "JPEG", "TIFF")


@dataclass(frozen=True)
class StoredFrames:
    path: Path
    column: str
    episode: int
    length: int
    name: str

    def load(self) -> MemoryFrames:
        """The pictures stay compressed until they are sampled."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            table = pq.read_table(
                self.path,
                columns=[self.column, "frame_index"],
                filters=[("episode_index", "=", self.episode)],
            )
            cells = table.sort_by("frame_index")[self.column].to_pylist()
            pictures = tuple(_picture(cell["bytes"]) for cell in cells)
        # Pillow reports a failed checksum as a SyntaxError.
        except (pa.ArrowException, OSError, SyntaxError, TypeError, KeyError) as error:
            problem = f"The pictures of {self.name} cannot be read from {self.path}."
            raise UserError(problem, "Copy or download it again.") from error
        if len(pictures) != self.length:
            raise UserError(
                f"{self.path} has {len(pictures):,} of this episode's {self.length:,} frames.",
                "Copy or download it again.",
            )
        return MemoryFrames(pictures, self.name)


def _picture(content: bytes) -> Image.Image:
    Image.open(io.BytesIO(content), formats=_FORMATS).verify()
    return Image.open(io.BytesIO(content), formats=_FORMATS)
