"""A loaded generator."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from diffusers import SeaCacheConfig
from torch import Tensor

from cosmos_demo.catalog.generators import Generator, GeneratorShape
from cosmos_demo.errors import UserError, is_out_of_memory
from cosmos_demo.events import Generated, Progress
from cosmos_demo.media import Sound
from cosmos_demo.models.generators.checkpoint import check_whole
from cosmos_demo.models.generators.cpu_time import multiplies_in_fp32
from cosmos_demo.models.generators.decoding import decode
from cosmos_demo.models.generators.fp32_products import Fp32Products
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.generators.memory import decoding_bytes, denoising_bytes
from cosmos_demo.models.generators.modes import module_for
from cosmos_demo.models.generators.parts import load_parts, scheduler_with_shift
from cosmos_demo.models.generators.pipeline import LeanPipeline
from cosmos_demo.models.generators.placement import bytes_on, place
from cosmos_demo.models.generators.prompting import prompt_arguments, unknown_words
from cosmos_demo.models.generators.steps import StepReporter
from cosmos_demo.models.generators.text_cache import TextCache
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import TORCH_DTYPES, Plan
from cosmos_demo.quant import is_packed, load_transformer
from cosmos_demo.recipe import Recipe
from cosmos_demo.run import RunContext
from cosmos_demo.units import count_of, format_bytes


def load_generator(
    model: Generator, load: LoadRequest, replace_tower: Callable[[TextCache], None] | None = None
) -> "LoadedGenerator":
    """`replace_tower` puts a backend's own generation tower in the place of PyTorch's."""
    device, dtype = load.hardware.device, getattr(torch, TORCH_DTYPES[load.plan.arithmetic])
    check_whole(model.name, load.folder)
    transformer = load_transformer(load.folder, dtype=dtype, on_progress=lambda _: load.run.check())
    parts = load_parts(model.name, load.folder, device, dtype)
    report, own_tower = load.run.reporter(f"Loading {model.name}"), replace_tower is not None
    text_cache = place(transformer, load.plan, device, report, with_tower=not own_tower)
    if replace_tower:
        replace_tower(text_cache)
    pipeline = LeanPipeline(transformer, **parts)
    pipeline.set_progress_bar_config(disable=True)
    return LoadedGenerator(
        pipeline,
        text_cache,
        model.shape,
        load.plan,
        is_packed(load.folder),
        load.hardware.device_name,
        load.make_room,
        own_tower,
        multiplies_in_fp32(load.plan.arithmetic, load.hardware),
    )


@dataclass
class LoadedGenerator:
    pipeline: Any
    text_cache: TextCache
    shape: GeneratorShape
    plan: Plan
    packed: bool
    device_name: str
    make_room: Callable[[int], int]
    # The backend runs the generation tower, and holds that memory itself.
    own_tower: bool
    fp32_products: bool

    def run(self, job: GenerateJob, run: RunContext) -> None:
        started, recipe = time.perf_counter(), job.recipe
        prompts = prompt_arguments(self.pipeline, recipe)
        if recipe.sound and self.pipeline.sound_tokenizer is None:
            raise UserError("This checkpoint comes without its sound tokenizer.", "Turn sound off.")
        self._check_fit(recipe)
        try:
            with torch.inference_mode(), Fp32Products() if self.fp32_products else nullcontext():
                output = self._denoise(job, prompts, run)
                frames, tiled = self._decode(output.video, recipe, run)
        except FloatingPointError:
            raise UserError(
                "The model computed values that are not numbers.",
                "Its weights may be damaged, or overflow in FP16. Try another model or GPU.",
            ) from None
        run.emit(
            Generated(
                frames=frames,
                sound=self._sound(output.sound, recipe) if recipe.sound else None,
                backend=self.plan.backend,
                precision="nvfp4" if self.packed else self.plan.arithmetic,
                arithmetic=self.plan.arithmetic,
                device=self.device_name,
                seconds=time.perf_counter() - started,
                tiled=tiled,
                unknown_words=unknown_words(self.pipeline.text_tokenizer, recipe.prompt),
            )
        )

    def held_bytes(self) -> int:
        if self.own_tower:
            return self.plan.footprint.resident  # torch cannot see the backend's memory.
        pipeline = self.pipeline
        parts = filter(None, [pipeline.transformer, pipeline.vae, pipeline.sound_tokenizer])
        return bytes_on(pipeline.vae.device, *parts) + self.text_cache.held_bytes()

    def drop_caches(self) -> None:
        self.text_cache.clear()
        self.pipeline.vae.clear_cache()

    def _check_fit(self, recipe: Recipe) -> None:
        need = self._decoding_bytes(recipe, recipe.frames, tiled=True)
        if not self.own_tower:
            size, arithmetic = (recipe.width, recipe.height), self.plan.arithmetic
            need = max(need, denoising_bytes(self.shape, size, recipe.frames, arithmetic))
        if need > (free := self.make_room(need)):
            raise UserError(
                f"{count_of(recipe.frames, 'frame')} of {recipe.width}×{recipe.height} would take "
                f"about {format_bytes(need)} beside the model, and {format_bytes(free)} is free.",
                "Lower the size or the length, or close other programs.",
            )

    def _denoise(self, job: GenerateJob, prompts: dict[str, Any], run: RunContext) -> Any:
        recipe, pipeline = job.recipe, self.pipeline
        reading = False

        def on_text_layer(fraction: float) -> None:
            nonlocal reading
            run.check()
            reading = True
            run.emit(Progress("Reading the prompt", fraction))

        def on_generation_layer() -> None:
            nonlocal reading
            run.check()
            if reading:
                run.emit(Progress("Generating", 0.0))
            reading = False

        def preview(latents: Tensor) -> np.ndarray | None:
            if self._decoding_bytes(recipe, 1, tiled=False) > self.make_room(0):
                return None
            # If the first frame was given, preview the last one.
            frame = latents[:, :, -1:] if job.start else latents[:, :, :1]
            return decode(pipeline, frame, tiled=False, report=lambda _: run.check())[0]

        run.emit(Progress("Generating", 0.0))
        self.text_cache.on_text_layer = on_text_layer
        self.text_cache.on_generation_layer = on_generation_layer
        pipeline.scheduler = scheduler_with_shift(pipeline.scheduler.config, recipe.shift)

        with _skipping_steps(pipeline.transformer, recipe.approximate):
            return module_for(job).call_pipeline(
                pipeline,
                job,
                **prompts,
                num_inference_steps=recipe.steps,
                guidance_scale=float(recipe.guidance),
                enable_sound=recipe.sound,
                # On the CPU, so that a seed gives the same noise on every machine.
                generator=torch.Generator().manual_seed(recipe.seed),
                output_type="latent",
                callback_on_step_end=StepReporter(
                    recipe.steps, run.emit, preview if job.previews else None
                ),
            )

    def _decode(self, latents: Tensor, recipe: Recipe, run: RunContext) -> tuple[np.ndarray, bool]:
        def report(fraction: float) -> None:
            run.check()
            run.emit(Progress("Drawing the frames" if recipe.frames > 1 else "Drawing", fraction))

        if self._decoding_bytes(recipe, recipe.frames, tiled=False) <= self.make_room(0):
            try:
                return decode(self.pipeline, latents, tiled=False, report=report), False
            except (MemoryError, RuntimeError) as error:
                # If the estimate was too low, retry in tiles and keep the minutes of denoising.
                if not is_out_of_memory(error):
                    raise
        return decode(self.pipeline, latents, tiled=True, report=report), True

    def _decoding_bytes(self, recipe: Recipe, frames: int, *, tiled: bool) -> int:
        size = (recipe.width, recipe.height)
        return decoding_bytes(self.shape, size, frames, self.plan.arithmetic, tiled=tiled)

    def _sound(self, waveform: Tensor, recipe: Recipe) -> Sound:
        rate = self.pipeline.sound_tokenizer.config.sampling_rate
        length = round(recipe.frames / recipe.fps * rate)
        return Sound(waveform[:, :length].float().nan_to_num().cpu().numpy(), rate)


@contextmanager
def _skipping_steps(transformer: Any, enabled: bool) -> Iterator[None]:
    if enabled:
        transformer.enable_cache(SeaCacheConfig())
    try:
        yield
    finally:
        if enabled:
            transformer.disable_cache()
