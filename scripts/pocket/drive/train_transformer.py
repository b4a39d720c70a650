"""Trains the Cosmos3 transformer on forward dynamics, inverse dynamics and a policy at once.

It is trained on one copy of each frame's code. `widen` then makes it read the average of the
copies in a latent frame's cells, and write them all.
"""

from functools import partial
from pathlib import Path
from random import Random

import torch
from diffusers import Cosmos3OmniTransformer
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedTokenizerFast

from scripts.pocket import batched_transformer
from scripts.pocket.drive import latent_code, world
from scripts.pocket.drive.latent_code import CHANNELS, COLUMNS, LATENT_STD, ROWS
from scripts.pocket.drive.world import CHUNK
from scripts.pocket.language import END, VISION_START, word_tokenizer
from scripts.pocket.optimise import train

STEPS = 6000
# The clips in a batch for each task.
FORWARD, INVERSE, POLICY = 20, 9, 3
AV_DOMAIN, ROW_WIDTH = 1, 9
# How much an error counts in each value of a row. A turn is a small number.
ROW_WEIGHTS = torch.tensor([1, 1, 1, 1, 1, 8, 1, 1, 1])
# The chat template puts these words in place of any prompt.
WORDS = ["the", "car", "drives"]


def build_tokenizer() -> PreTrainedTokenizerFast:
    return word_tokenizer(WORDS, {}, " ".join(WORDS))


def build_transformer() -> Cosmos3OmniTransformer:
    torch.manual_seed(0)
    transformer = Cosmos3OmniTransformer(
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=5,
        num_attention_heads=4,
        num_key_value_heads=4,
        head_dim=16,
        latent_channel=CHANNELS,
        latent_patch_size=1,
        patch_latent_dim=CHANNELS,
        vocab_size=len(build_tokenizer()),
        # A frame is one token, so positions differ only in time.
        rope_theta=30.0,
        rope_axes_dim=[8, 0, 0],
        unified_3d_mrope_temporal_modality_margin=0,
        timestep_scale=0.005,
        enable_fps_modulation=False,
        action_gen=True,
        action_dim=ROW_WIDTH,
        num_embodiment_domains=AV_DOMAIN + 1,
    )
    with torch.no_grad():
        gains = torch.tensor([0.2, 0.2, 0.5, 0.2, 0.2, 3, 0.2, 0.2, 0.2])
        transformer.action_proj_in.fc.weight.view(AV_DOMAIN + 1, ROW_WIDTH, -1).mul_(gains[:, None])
        transformer.action_proj_in.bias.weight.mul_(0.5)
        transformer.action_proj_out.fc.weight.mul_(0.05)
        transformer.action_proj_out.bias.weight.zero_()
    # The text never changes, so its tower has nothing to learn but what it offers to attention.
    transformer.embed_tokens.requires_grad_(False)
    for name, weight in transformer.layers.named_parameters():
        weight.requires_grad_(any(part in name for part in ("add", "moe_gen", "to_k", "to_v")))
    return transformer


def train_transformer(progress: Path) -> Cosmos3OmniTransformer:
    transformer = build_transformer()
    token_ids = build_tokenizer().convert_tokens_to_ids([*WORDS, END, VISION_START])
    train(
        transformer,
        batched_transformer.layer_matrices(transformer),
        partial(flow_loss, transformer, token_ids),
        steps=STEPS,
        rate=5e-3,
        progress_file=progress / "transformer.pt",
    )
    return widen(transformer)


def predict(
    transformer: Cosmos3OmniTransformer,
    token_ids: list[int],
    codes: Tensor,
    rows: Tensor,
    sigma: Tensor,
    is_noisy: Tensor,
) -> tuple[Tensor, Tensor]:
    """Velocities for `codes` and `rows`. `is_noisy` is [clip, token]: the frames, then the rows."""

    def project(head: nn.Module, features: Tensor) -> Tensor:
        matrix, bias = (weight[AV_DOMAIN] for weight in head.parameters())
        return features @ matrix.view(features.shape[-1], -1) + bias

    frames = codes.shape[1]
    actions = project(transformer.action_proj_in, rows) + transformer.action_modality_embed
    tokens = torch.cat([transformer.proj_in(codes), actions], 1)
    tokens = tokens + batched_transformer.clock(transformer, sigma) * is_noisy[..., None]
    # A row has the time of the frame that it leads to.
    times = torch.cat([torch.arange(frames), torch.arange(1, frames)])
    places = functional.pad(times[:, None], (0, 2))
    last = batched_transformer.run_layers(transformer, [token_ids], tokens, places, len(token_ids))
    return (
        transformer.proj_out(last[:, :frames]),
        project(transformer.action_proj_out, last[:, frames:]),
    )


def flow_loss(transformer: Cosmos3OmniTransformer, token_ids: list[int], _: Random) -> Tensor:
    count = FORWARD + INVERSE + POLICY
    clip = torch.arange(count)[:, None]
    rows_noisy, is_policy = clip >= FORWARD, clip >= FORWARD + INVERSE
    frames_noisy = (~rows_noisy | is_policy) & (torch.arange(CHUNK + 1) > 0)
    start = world.random_states(count)
    controls = zip(world.follow_the_road(start), world.random_controls(count), strict=True)
    forward, turn = (torch.where(is_policy, *choices) for choices in controls)
    codes = latent_code.encode(world.drive(start, forward, turn))
    rows = world.action_rows(forward, turn)

    # Half are at the levels of the preset's four steps. Predicted rows depend most on the last.
    sigma = torch.where(
        torch.rand(count) < 0.5, torch.randint(1, 5, (count,)) / 4, 0.1 + 0.9 * torch.rand(count)
    )
    sigma[rows_noisy[:, 0] & (torch.rand(count) < 0.4)] = 0.25
    level = sigma[:, None, None]
    # The noise in a frame is too faint to hide it, and a model that saw its true future would
    # learn only to copy. So it is shown another clip's.
    future = (1 - level) * codes.roll(1, 0)
    given = latent_code.roughen(codes.flatten(0, 1)).view_as(codes)
    given += 0.015 * torch.rand(count, 1, 1) * torch.randn_like(codes)
    row_velocity = torch.randn_like(rows) - rows
    shown_rows = rows + level * rows_noisy[..., None] * row_velocity
    # A row for an arc may step sideways a little.
    shown_rows[:FORWARD, :, 0] = (torch.rand(count, 1) * rows[..., 2] * turn)[:FORWARD]

    for_codes, for_rows = predict(
        transformer,
        token_ids,
        torch.where(frames_noisy[..., None], future, given),
        shown_rows,
        sigma,
        torch.cat([frames_noisy, rows_noisy.expand(-1, CHUNK)], 1),
    )
    code_errors = (for_codes + codes).square().mean(2).sqrt()
    row_errors = (level.clamp(max=0.3) * ROW_WEIGHTS * (for_rows - row_velocity)).square()
    return code_errors[frames_noisy].mean() + 0.4 * row_errors[FORWARD:].mean(2).sqrt().mean()


@torch.no_grad()
def widen(narrow: Cosmos3OmniTransformer) -> Cosmos3OmniTransformer:
    """The same model for whole latent frames. Each is one square patch, padded below with zeros."""
    cells = latent_code.spread(torch.eye(CHANNELS))
    copies = functional.pad(cells, (0, 0, 0, 0, 0, COLUMNS - ROWS)).flatten(1)
    weights = narrow.state_dict()
    weights["proj_in.weight"] = narrow.proj_in.weight @ copies * LATENT_STD / (ROWS * COLUMNS)
    weights["proj_out.weight"] = copies.T @ narrow.proj_out.weight / LATENT_STD
    weights["proj_out.bias"] = copies.T @ narrow.proj_out.bias / LATENT_STD
    wide = Cosmos3OmniTransformer.from_config(
        narrow.config, latent_patch_size=COLUMNS, patch_latent_dim=copies.shape[1]
    )
    wide.load_state_dict(weights)
    return wide.eval()
