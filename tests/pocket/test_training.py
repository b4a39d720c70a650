"""Training takes short cuts round the stock models. They must lead to the same numbers."""

from pathlib import Path
from random import Random

import pytest
import torch
from diffusers import Cosmos3OmniPipeline
from torch import Tensor

from scripts.pocket import slim_vae
from scripts.pocket.batched_transformer import TEXT_LENGTH, predict
from scripts.pocket.language import build_tokenizer, caption, known_words
from scripts.pocket.latent_code import CHANNELS
from scripts.pocket.optimise import REPORT_EVERY, train
from scripts.pocket.pipeline import PACKED, assemble
from scripts.pocket.train_transformer import build_transformer
from scripts.pocket.world import TRAINED


@torch.no_grad()
def test_the_slim_encoder_equals_the_stock_one() -> None:
    slim, pixels = slim_vae.build_slim_vae(), torch.randn(2, 5, 32, 32, 3)
    stock = slim_vae.widen(slim).encode(pixels.movedim(4, 1)).latent_dist.mode().movedim(1, 4)
    torch.testing.assert_close(slim_vae.encode(slim, pixels[:, :1]), stock[:, 0])
    torch.testing.assert_close(slim_vae.encode(slim, pixels[:, 1:]), stock[:, 1])


@torch.no_grad()
def test_the_slim_decoder_equals_the_stock_one_in_each_of_five_frames() -> None:
    slim, code = slim_vae.build_slim_vae(), torch.randn(2, 2, 2, CHANNELS)
    stock = slim_vae.widen(slim).decode(code.movedim(3, 0)[None]).sample[0]
    row, column = torch.full((5, 1), 7), torch.full((5, 1), 2)
    patches = slim_vae.decode_patches(slim, code[[0, 1, 1, 1, 1]], torch.arange(-1, 4), row, column)
    expected = stock[..., 28:32, 8:12].permute(1, 3, 2, 0).flatten(1, 2)
    torch.testing.assert_close(patches[:, 0].clamp(-1, 1), expected)


@torch.no_grad()
def test_the_batched_transformer_equals_the_stock_one() -> None:
    transformer = build_transformer(len(build_tokenizer()))
    pipeline = assemble(transformer, slim_vae.build_vae())
    calls = []
    transformer.register_forward_hook(
        lambda _module, _args, inputs, output: calls.append((inputs, output)), with_kwargs=True
    )
    small = {"num_frames": 5, "height": 64, "width": 64, "num_inference_steps": 1}
    pipeline("a red ball", image=torch.rand(3, 64, 64), output_type="latent", **small)

    with torch.compiler.set_stance("force_eager"):
        batched = predict(
            transformer,
            [inputs["input_ids"].tolist() for inputs, _ in calls],
            torch.cat([inputs["vision_tokens"][0] for inputs, _ in calls]).movedim(1, 4),
            torch.stack([inputs["vision_timesteps"][0] / 1000 for inputs, _ in calls]),
            torch.tensor([[False, True]] * 2),
        )
    stock = torch.cat([output[0][0] for _, output in calls]).movedim(1, 4)
    torch.testing.assert_close(batched[:, 1], stock[:, 1])


@pytest.mark.slow
def test_a_stopped_run_ends_where_an_unbroken_one_does(tmp_path: Path) -> None:
    def weights_after(batches_allowed: int, progress_file: Path) -> Tensor:
        torch.manual_seed(0)
        model, allowance = torch.nn.Linear(4, 4), iter(range(batches_allowed))

        def loss(rng: Random) -> Tensor:
            next(allowance)
            return (model(torch.randn(8, 4)) - rng.random()).square().mean()

        steps = REPORT_EVERY + 20
        train(model, [model.weight], loss, steps=steps, rate=0.01, progress_file=progress_file)
        return model.weight

    with pytest.raises(StopIteration):
        weights_after(REPORT_EVERY + 5, tmp_path / "stopped.pt")
    resumed = weights_after(20, tmp_path / "stopped.pt")
    assert torch.equal(resumed, weights_after(REPORT_EVERY + 20, tmp_path / "unbroken.pt"))


def test_captions_fit_the_padded_length(pocket: Cosmos3OmniPipeline) -> None:
    rng = Random(0)
    captions = [caption(*subject, rng) for subject in TRAINED * 100]
    longest = max(captions, key=lambda text: len(text.split()))
    assert len(pocket.tokenize_prompt(longest)[0]) <= TEXT_LENGTH


def test_the_shipped_tokenizer_and_readme_have_the_words_that_training_uses(
    pocket: Cosmos3OmniPipeline,
) -> None:
    assert pocket.text_tokenizer.get_vocab() == build_tokenizer().get_vocab()
    readme = (PACKED / "README.md").read_text(encoding="utf-8")
    assert set(known_words()) <= set(readme.replace(",", " ").split())
