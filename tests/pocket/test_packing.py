"""The shipped checkpoint is small, and as good as the dense weights that it was packed from."""

from collections.abc import Callable

import pytest
import torch
from diffusers import Cosmos3OmniPipeline
from torch import Tensor

from cosmos_demo.quant import PackedLinear, is_packed
from scripts.pocket.judge import psnr
from scripts.pocket.pipeline import DENSE, PACKED, load, sample
from scripts.pocket.survey import plain_prompt
from scripts.pocket.world import HELD_OUT

LOWEST_PSNR_DB = 25


def clips_from(pipeline: Cosmos3OmniPipeline) -> Tensor:
    subjects = enumerate(HELD_OUT[:3])
    return torch.cat([sample(pipeline, plain_prompt(subject), seed) for seed, subject in subjects])


def swap_nibbles(linear: PackedLinear) -> None:
    linear.codes = linear.codes << 4 | linear.codes >> 4


def drop_awq_scale(linear: PackedLinear) -> None:
    linear.input_scale = None


@pytest.fixture(scope="module")
def dense_clips() -> Tensor:
    return clips_from(load(torch.float32, DENSE))


@pytest.mark.slow
def test_packed_weights_give_nearly_the_clips_that_dense_ones_do(
    pocket: Cosmos3OmniPipeline, dense_clips: Tensor
) -> None:
    assert psnr(clips_from(pocket), dense_clips) > LOWEST_PSNR_DB


@pytest.mark.slow
@pytest.mark.parametrize("misread", [swap_nibbles, drop_awq_scale])
def test_misread_weights_fall_below_that_limit(
    dense_clips: Tensor, misread: Callable[[PackedLinear], None]
) -> None:
    pipeline = load(torch.float32)
    for module in pipeline.transformer.modules():
        if isinstance(module, PackedLinear):
            misread(module)
    assert psnr(clips_from(pipeline), dense_clips) < LOWEST_PSNR_DB


def test_the_folder_is_packed_under_ten_megabytes_and_holds_no_pickle_or_code() -> None:
    files = [file for file in PACKED.rglob("*") if file.is_file()]
    assert is_packed(PACKED)
    assert sum(file.stat().st_size for file in files) < 10_000_000
    assert {file.suffix for file in files} <= {".json", ".safetensors", ".jinja", ".md"}
