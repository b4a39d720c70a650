"""A small AutoencoderKLWan, and a cheaper but equal way to run it for training.

Only the kernel taps that this world needs are trained. None looks back to an earlier latent frame,
so the 3-D convolutions run as 2-D ones, and at the finer levels most keep just their centre tap.
`widen` fills the other taps with zeros. Features here are [batch, row, column, channel].
"""

from typing import Any

import torch
from diffusers import AutoencoderKLWan
from torch import Tensor, nn
from torch.nn import functional

from scripts.pocket.latent_code import CELL, CHANNELS, FRAMES_PER_LATENT, LATENT_STD

PATCH = 4
CENTRE_TAP_ONLY = (
    "encoder.conv_in",
    "encoder.down_blocks.0.",
    "decoder.mid_block.resnets.1.",
    "decoder.up_blocks.0.resnets.1.",
    "decoder.up_blocks.1.resnets.",
    "decoder.up_blocks.2.",
    "decoder.conv_out",
)


def build_vae() -> AutoencoderKLWan:
    return AutoencoderKLWan(
        base_dim=8,
        decoder_base_dim=16,
        z_dim=CHANNELS,
        dim_mult=[3, 4, 4],
        num_res_blocks=1,
        temperal_downsample=[True, True],
        in_channels=3 * PATCH**2,
        out_channels=3 * PATCH**2,
        patch_size=PATCH,
        scale_factor_spatial=CELL,
        scale_factor_temporal=FRAMES_PER_LATENT,
        latents_mean=[0.0] * CHANNELS,
        latents_std=[LATENT_STD] * CHANNELS,
    )


def build_slim_vae() -> AutoencoderKLWan:
    return slim_down(build_vae(), CENTRE_TAP_ONLY)


def slim_down(vae: AutoencoderKLWan, centre_tap_only: tuple[str, ...]) -> AutoencoderKLWan:
    """Cut each kernel down to its trained taps, as [out, in, time, row, column]."""
    for name, conv in vae.named_modules():
        if not isinstance(conv, nn.Conv2d | nn.Conv3d):
            continue
        outputs, inputs, *_, side = conv.weight.shape
        identity = torch.eye(inputs)[..., None, None, None]
        if "quant_conv" in name:
            weight = identity
        elif "attentions" in name:
            weight = torch.zeros_like(conv.weight)
        elif "time_conv" in name:
            # The first frame skips these, so they start close to doing nothing.
            merges = outputs == inputs
            weight = (
                identity.repeat(1, 1, 2, 1, 1) / 2 if merges else identity.repeat(2, 1, 1, 1, 1)
            )
            weight = weight + 0.5 * torch.randn_like(weight) / inputs**0.5
        elif isinstance(conv, nn.Conv2d):
            weight = conv.weight.data
        else:
            side = 1 if name.startswith(centre_tap_only) else side
            gain = 0.2 if name.endswith(("conv2", "conv_out")) else 1
            weight = gain * torch.randn(outputs, inputs, 1, side, side) / (side * inputs**0.5)
        conv.weight = nn.Parameter(weight)
        if "quant_conv" in name or "attentions" in name:
            nn.init.zeros_(conv.get_parameter("bias"))
    return vae


def widen(slim: AutoencoderKLWan) -> AutoencoderKLWan:
    vae, weights = AutoencoderKLWan.from_config(slim.config), slim.state_dict()
    for name, full in vae.state_dict().items():
        if full.ndim == 5:
            frames = full.shape[2] - weights[name].shape[2]
            rim = (full.shape[3] - weights[name].shape[3]) // 2
            weights[name] = functional.pad(weights[name], (rim, rim, rim, rim, frames, 0))
    vae.load_state_dict(weights)
    return vae.eval()


def kernels(half: nn.Module) -> list[nn.Parameter]:
    """The weights of an encoder or a decoder that Muon trains."""
    return [
        weight
        for name, weight in half.named_parameters()
        if name.endswith("weight") and "attentions" not in name and "conv_out" not in name
    ]


def encode(vae: AutoencoderKLWan, pixels: Tensor) -> Tensor:
    """One latent frame from [clip, frame, row, column, rgb]: a first frame, or four later ones."""
    encoder, clips = vae.encoder, len(pixels)
    patches = pixels.flatten(0, 1).unflatten(2, (-1, PATCH)).unflatten(1, (-1, PATCH))
    features = _convolve(encoder.conv_in, patches.permute(0, 1, 3, 5, 4, 2).flatten(3))
    for block in encoder.down_blocks:
        if not hasattr(block, "resample"):
            features = _residual(block, features)
            continue
        features = block.resample(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        if len(features) > clips:
            pairs = features.unflatten(0, (-1, 2)).movedim(1, -1).flatten(3)
            features = _project(block.time_conv, pairs)
    for block in encoder.mid_block.resnets:
        features = _residual(block, features)
    return _convolve(encoder.conv_out, _activate(encoder.norm_out, features)).chunk(2, -1)[0]


def decode_patches(
    vae: AutoencoderKLWan, code: Tensor, frame: Tensor | None, rows: Tensor, columns: Tensor
) -> Tensor:
    """Chosen patches of one frame of each latent frame, as [clip, patch, pixel, rgb].

    `frame` is 0 to 3, or -1 for a clip's first frame. It is None for a VAE that gives every frame a
    latent frame. Pixels run down each column of a patch.
    """
    decoder, clip = vae.decoder, torch.arange(len(code))
    *coarse, middle, fine = decoder.up_blocks
    features = _convolve(decoder.conv_in, code)
    for block in decoder.mid_block.resnets:
        features = _residual(block, features)
    for level in (*coarse, middle):
        for block in level.resnets:
            features = _residual(block, features)
        upsampler = level.upsamplers[0]
        if frame is not None:
            half = frame % 2 if level is middle else frame // 2
            features = _split_time(upsampler.time_conv, features, half, frame < 0)
        if level is not middle:
            features = _enlarge(upsampler.resample[1], features)

    # The last upsampling, evaluated only at the chosen patches.
    padded, taps = functional.pad(features, (0, 0, 1, 1, 1, 1)), torch.arange(3)
    height, width = padded.shape[1:3]
    tap_rows = clip[:, None, None] * height + (rows[..., None] + taps + 1) // 2
    cells = tap_rows[..., None] * width + (columns[..., None, None] + taps + 1) // 2
    neighbours = padded.flatten(0, 2).index_select(0, cells.flatten()).view(*rows.shape, -1)
    conv = middle.upsamplers[0].resample[1]
    features = functional.linear(neighbours, conv.weight.permute(0, 2, 3, 1).flatten(1), conv.bias)
    for block in fine.resnets:
        features = _residual(block, features)
    patches = _project(decoder.conv_out, _activate(decoder.norm_out, features))
    return patches.unflatten(-1, (3, -1)).mT


def _enlarge(conv: nn.Conv2d, features: Tensor) -> Tensor:
    """Doubling the size and then convolving, as one transposed convolution at 4/9 of the cost."""
    padded = functional.pad(conv.weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
    pairs = padded[..., 1:] + padded[..., :-1]
    kernel = pairs[:, :, 1:] + pairs[:, :, :-1]
    planes = features.permute(0, 3, 1, 2)
    return functional.conv_transpose2d(planes, kernel, conv.bias, 2, 1).permute(0, 2, 3, 1)


def _split_time(conv: nn.Conv3d, features: Tensor, half: Tensor, skip: Tensor) -> Tensor:
    earlier, later = _project(conv, features).chunk(2, -1)
    chosen = torch.where(half.view(-1, 1, 1, 1) == 0, earlier, later)
    return torch.where(skip.view(-1, 1, 1, 1), features, chosen)


def _project(conv: nn.Conv3d, features: Tensor) -> Tensor:
    return functional.linear(features, conv.weight.flatten(1), conv.bias)


def _convolve(conv: nn.Conv3d, features: Tensor) -> Tensor:
    if conv.weight.shape[-1] == 1:
        return _project(conv, features)
    planes = features.permute(0, 3, 1, 2)
    planes = functional.conv2d(planes, conv.weight.squeeze(2), conv.bias, padding=1)
    return planes.permute(0, 2, 3, 1)


def _activate(norm: Any, features: Tensor) -> Tensor:
    scale = (features.square().mean(-1, keepdim=True) + 1e-12).rsqrt()
    return functional.silu(features * scale * norm.gamma.flatten().to(features.dtype))


def _residual(block: Any, features: Tensor) -> Tensor:
    change = _convolve(block.conv1, _activate(block.norm1, features))
    change = _convolve(block.conv2, _activate(block.norm2, change))
    shortcut = block.conv_shortcut
    return change + (_project(shortcut, features) if isinstance(shortcut, nn.Conv3d) else features)
