"""What quantizing a checkpoint saved, and what it cost."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class QuantizeReport:
    """Sizes are the transformer's. An error is the difference's norm over the original's norm."""

    out: Path
    linears: int
    bytes_before: int
    bytes_after: int
    weight_error: float
    worst_linear: str
    worst_weight_error: float
    held_out_prompt: str
    output_error: float  # Of the final latents, from one seed.
    psnr_db: float  # Of the decoded pixels.
