"""Whether one job fits beside a loaded generator, and which of its parts have to be tiled."""

from collections.abc import Callable
from dataclasses import dataclass

from cosmos_demo.catalog.actions import canvas_for
from cosmos_demo.catalog.generators import GeneratorShape, Size
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError
from cosmos_demo.models.generators import memory
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.units import count_of, format_bytes


@dataclass(frozen=True)
class JobFit:
    job: GenerateJob
    shape: GeneratorShape
    arithmetic: str
    # The form of the generation tower's weights in memory, if they are packed.
    held_as: str
    # Evicts idle models if that frees this many bytes, and gives the bytes that are free.
    make_room: Callable[[int], int]

    def least_bytes(self, *, own_tower: bool = False) -> int:
        """With whatever can be tiled in tiles. A backend's `own_tower` has its memory already."""
        before_decoding = max(self._encoding(tiled=True), 0 if own_tower else self._denoising())
        recipe = self.job.recipe
        decoding = self._decoding(recipe.chunk_frames, tiled=True) * MODES[recipe.mode].draws
        return max(self._narrow_weights() + before_decoding, decoding)

    def check(self, *, own_tower: bool) -> None:
        recipe, need = self.job.recipe, self.least_bytes(own_tower=own_tower)
        if need > (free := self.make_room(need)):
            remedy = f"Lower the size or the {'chunk' if recipe.chunk else 'length'}"
            if recipe.tensor_cores:
                remedy = "Generate without tensor cores, which need a copy of the weights"
            raise UserError(
                f"{count_of(recipe.chunk_frames, 'frame')} of {recipe.width}×{recipe.height} "
                f"would take about {format_bytes(need)} beside the model, "
                f"and {format_bytes(free)} is free.",
                f"{remedy}, or close other programs.",
            )

    def encodes_whole(self) -> bool:
        return not self._encoded_frames or self._makes_room_for(self._encoding(tiled=False))

    def takes_both_branches(self) -> bool:
        return self._makes_room_for(2 * self._denoising())

    def decodes_whole(self, frames: int) -> bool:
        return self._decoding(frames, tiled=False) <= self.make_room(0)

    def _makes_room_for(self, working: int) -> bool:
        need = self._narrow_weights() + working
        return need <= self.make_room(need)

    @property
    def _size(self) -> Size:
        return self.job.recipe.width, self.job.recipe.height

    @property
    def _encoded_frames(self) -> int:
        """At once. Controls are encoded one after the other."""
        recipe = self.job.recipe
        return recipe.chunk_frames if MODES[recipe.mode].whole_clip else len(self.job.start)

    def _encoding(self, *, tiled: bool) -> int:
        tier, frames = self.job.recipe.tier, self._encoded_frames
        size = canvas_for(self._size, tier) if tier else self._size
        return memory.encoding_bytes(self.shape, size, frames, self.arithmetic, tiled=tiled)

    def _denoising(self) -> int:
        return memory.layer_bytes(self.shape, self.job.recipe.tokens, self.arithmetic)

    def _decoding(self, frames: int, *, tiled: bool) -> int:
        return memory.decoding_bytes(self.shape, self._size, frames, self.arithmetic, tiled=tiled)

    def _narrow_weights(self) -> int:
        if not (precision := self.job.recipe.tensor_cores) or precision == self.held_as == "fp8":
            return 0
        return memory.tensor_core_bytes(self.shape, precision, held_packed=self.held_as == "nvfp4")
