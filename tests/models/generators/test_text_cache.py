import pytest
import torch
from diffusers import AutoencoderKLWan

from cosmos_demo.events import Progress
from cosmos_demo.models.generators import text_cache
from cosmos_demo.models.generators.placement import bytes_on, place
from cosmos_demo.models.generators.towers import _attend
from cosmos_demo.models.plan import Footprint, Plan
from cosmos_demo.quant import load_transformer
from tests.support.generating import events_of, job


def prompts_read(manager, folder, asked):
    return events_of(manager, folder, asked).count(Progress("Reading the prompt", 0.0))


@pytest.mark.slow
def test_each_prompt_is_read_once_and_the_negative_outlives_them(generator, manager, steps):
    assert prompts_read(manager, generator(), job(steps=5)) == 2
    # Two layers for each branch of each step, and one MLP for each prompt.
    assert steps.count == 2 * 2 * 5 + 2
    assert prompts_read(manager, generator(), job(seed=1)) == 0
    others = [job(prompt=f"kite {number}", steps=1) for number in range(12)]
    assert [prompts_read(manager, generator(), other) for other in others] == [1] * 12
    assert prompts_read(manager, generator(), job()) == 1


def test_the_cache_is_bounded_in_tokens(generator, manager, monkeypatch):
    monkeypatch.setattr(text_cache, "TEXT_CACHE_TOKENS", 900)
    first, second = (job(prompt=letter * 400) for letter in "ab")
    reads = [prompts_read(manager, generator(), asked) for asked in (first, first, second, first)]
    assert reads == [2, 0, 1, 1]


@pytest.mark.parametrize(("mode", "encoded"), [("video", []), ("animate", [1]), ("continue", [5])])
def test_only_the_frames_to_start_from_are_encoded(generator, manager, monkeypatch, mode, encoded):
    seen, encode = [], AutoencoderKLWan.encode

    def watched(vae, pixels):
        seen.append(pixels.shape[2])
        return encode(vae, pixels)

    monkeypatch.setattr(AutoencoderKLWan, "encode", watched)
    events_of(manager, generator(), job(mode, frames=17, steps=1))
    assert seen == encoded


@pytest.mark.parametrize("kind", ["nano", "edge"])
def test_on_a_tight_gpu_the_text_weights_only_visit(generator, kind):
    """The meta device stands in for a GPU: mixing its tensors with the CPU's raises too."""
    held = {}
    for offloaded in (False, True):
        transformer = load_transformer(generator(kind=kind))
        plan = Plan("torch", "bf16", True, "", Footprint(0, 0, 0), offloaded)
        cache = place(transformer, plan, "meta", lambda fraction: None)
        transformer.embed_tokens(torch.arange(5))
        angles = [torch.ones(rows, 16, device="meta").bfloat16() for rows in (5, 5, 3, 3)]
        latents = torch.ones(3, 64, device="meta").bfloat16()
        assert transformer._run_decoder_stack(None, latents, angles)[1].is_meta
        assert (transformer.device.type, transformer.dtype) == ("meta", torch.bfloat16)
        assert not cache.embeddings.weight.is_meta
        held[offloaded] = bytes_on("meta", transformer.layers)
    assert held[True] / held[False] == pytest.approx(0.5, abs=0.01)


def test_ungrouping_heads_for_older_gpus_gives_the_same_attention():
    queries, keys, values = (torch.randn(6, heads, 16) for heads in (8, 2, 2))
    halves = _attend(queries.half(), keys.half(), values.half(), causal=True)
    assert torch.allclose(halves.float(), _attend(queries, keys, values, causal=True), atol=0.01)
