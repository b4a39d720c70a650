"""A loaded generator."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from diffusers import SeaCacheConfig
from torch import Tensor

from cosmos_demo.catalog.generators import Generator, GeneratorShape
from cosmos_demo.errors import UserError, is_out_of_memory
from cosmos_demo.events import Generated, Progress
from cosmos_demo.hardware import Hardware
from cosmos_demo.media import Sound
from cosmos_demo.models.face_blur import blur_faces, load_face_filter
from cosmos_demo.models.generators.checkpoint import check_whole
from cosmos_demo.models.generators.cpu_time import multiplies_in_fp32
from cosmos_demo.models.generators.decoding import decode
from cosmos_demo.models.generators.distilled import Distillation, distillation_in
from cosmos_demo.models.generators.fit import JobFit
from cosmos_demo.models.generators.fp32_products import Fp32Products
from cosmos_demo.models.generators.guidance import MOST_BATCHED_TOKENS, batching_guidance
from cosmos_demo.models.generators.job import GenerateJob
from cosmos_demo.models.generators.modes import module_for
from cosmos_demo.models.generators.parts import load_parts
from cosmos_demo.models.generators.pipeline import LeanPipeline
from cosmos_demo.models.generators.placement import bytes_on, place
from cosmos_demo.models.generators.prompting import prompt_arguments, unknown_words
from cosmos_demo.models.generators.schedulers import DistilledScheduler, scheduler_with_shift
from cosmos_demo.models.generators.steps import StepReporter
from cosmos_demo.models.generators.tensor_cores import check_tensor_cores, on_tensor_cores
from cosmos_demo.models.generators.text_cache import TextCache
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.plan import TORCH_DTYPES, Plan
from cosmos_demo.quant import PackedLinear, load_transformer
from cosmos_demo.recipe import FRAME_STEP, Recipe, latent_tokens
from cosmos_demo.run import RunContext


def load_generator(
    model: Generator, load: LoadRequest, replace_tower: Callable[[TextCache], None] | None = None
) -> "LoadedGenerator":
    """`replace_tower` puts a backend's own generation tower in the place of PyTorch's."""
    device, dtype = load.hardware.device, getattr(torch, TORCH_DTYPES[load.plan.arithmetic])
    check_whole(model.name, load.folder)
    distillation = distillation_in(model.name, load.folder)
    transformer = load_transformer(load.folder, dtype=dtype, on_progress=lambda _: load.run.check())
    parts = load_parts(model.name, load.folder, device, dtype)
    return assemble(model, load, transformer, parts, distillation, replace_tower)


def assemble(
    model: Generator,
    load: LoadRequest,
    transformer: Any,
    parts: dict[str, Any],
    distillation: Distillation | None = None,
    replace_tower: Callable[[TextCache], None] | None = None,
) -> "LoadedGenerator":
    """Put a `transformer` that is in system memory where the plan says, in a pipeline."""
    device = load.hardware.device
    packed = any(isinstance(part, PackedLinear) for part in transformer.modules())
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
        packed,
        load.hardware,
        load.make_room,
        own_tower,
        pipeline.scheduler.config,
        distillation,
    )


@dataclass
class LoadedGenerator:
    pipeline: Any
    text_cache: TextCache
    shape: GeneratorShape
    plan: Plan
    packed: bool
    hardware: Hardware
    make_room: Callable[[int], int]
    # The backend runs the generation tower, and holds that memory itself.
    own_tower: bool
    scheduler_config: Mapping[str, Any]
    distillation: Distillation | None = None

    def run(self, job: GenerateJob, run: RunContext) -> None:
        started, recipe = time.perf_counter(), job.recipe
        prompts = prompt_arguments(self.pipeline, recipe)
        if recipe.sound and self.pipeline.sound_tokenizer is None:
            raise UserError("This checkpoint comes without its sound tokenizer.", "Turn sound off.")
        held_packed = self.packed and not self.plan.unpacked
        fit = JobFit(job, self.shape, self.plan.arithmetic, held_packed, self.make_room)
        fit.check(own_tower=self.own_tower)
        start_tiled, batched = not fit.encodes_whole(), self._batches_guidance(recipe, fit)
        widened = multiplies_in_fp32(self.plan.arithmetic, self.hardware)
        peak_bytes = _peak_counter(self.hardware, self.held_bytes())
        try:
            with torch.inference_mode(), Fp32Products() if widened else nullcontext():
                with self._set_up_for(recipe, run, start_tiled=start_tiled, batched=batched):
                    output = self._denoise(job, prompts, fit, run)
                frames, tiled = self._decode(output.video, recipe, fit, run)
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
                device=self.hardware.device_name,
                seconds=time.perf_counter() - started,
                tiled=tiled or start_tiled,
                unknown_words=unknown_words(self.pipeline.text_tokenizer, recipe.prompt),
                held_bytes=self.held_bytes(),
                peak_bytes=peak_bytes(),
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

    def _batches_guidance(self, recipe: Recipe, fit: JobFit) -> bool:
        """A CPU is bound by its arithmetic, and SeaCache decides for each branch on its own."""
        tokens = latent_tokens((recipe.width, recipe.height), recipe.frames)
        return (
            self.hardware.nvidia
            and recipe.recipe_version > 1
            and recipe.guidance > 1
            and not (self.own_tower or recipe.approximate)
            and tokens <= MOST_BATCHED_TOKENS
            and fit.takes_both_branches()
        )

    @contextmanager
    def _set_up_for(
        self, recipe: Recipe, run: RunContext, *, start_tiled: bool, batched: bool
    ) -> Iterator[None]:
        """Switch on what this generation alone uses."""
        transformer, vae = self.pipeline.transformer, self.pipeline.vae
        with ExitStack() as undo:
            if batched:
                undo.enter_context(batching_guidance(self.text_cache))
            if recipe.tensor_cores:
                check_tensor_cores(recipe.tensor_cores, vae.device, vae.dtype)
                undo.enter_context(on_tensor_cores(transformer.layers, recipe.tensor_cores, run))
            if recipe.approximate:
                transformer.enable_cache(SeaCacheConfig())
                undo.callback(transformer.disable_cache)
            if start_tiled:
                vae.enable_tiling()
                undo.callback(vae.disable_tiling)
            yield

    def _scheduler(self, job: GenerateJob, noise: torch.Generator) -> Any:
        if self.distillation and job.recipe.recipe_version > 1:
            given = math.ceil(len(job.start) / FRAME_STEP)
            return DistilledScheduler(self.distillation, noise, given)
        return scheduler_with_shift(self.scheduler_config, job.recipe.shift)

    def _denoise(
        self, job: GenerateJob, prompts: dict[str, Any], fit: JobFit, run: RunContext
    ) -> Any:
        recipe, pipeline = job.recipe, self.pipeline
        reading = False
        face_filter = job.previews and job.preview_guard and load_face_filter(job.preview_guard)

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
            if not fit.decodes_whole(1):
                return None
            # If the first frame was given, preview the last one.
            frame = latents[:, :, -1:] if job.start else latents[:, :, :1]
            pixels = decode(pipeline, frame, tiled=False, report=lambda _: run.check())
            if face_filter:
                pixels = blur_faces(face_filter, pixels, latents.device, lambda _: run.check())
            return pixels[0]

        run.emit(Progress("Generating", 0.0))
        self.text_cache.on_text_layer = on_text_layer
        self.text_cache.on_generation_layer = on_generation_layer
        # On the CPU, so that a seed gives the same noise on every machine.
        noise = torch.Generator().manual_seed(recipe.seed)
        pipeline.scheduler = self._scheduler(job, noise)
        return module_for(job).call_pipeline(
            pipeline,
            job,
            **prompts,
            num_inference_steps=recipe.steps,
            guidance_scale=float(recipe.guidance),
            enable_sound=recipe.sound,
            generator=noise,
            output_type="latent",
            callback_on_step_end=StepReporter(
                recipe.steps, run.emit, preview if job.previews else None
            ),
        )

    def _decode(
        self, latents: Tensor, recipe: Recipe, fit: JobFit, run: RunContext
    ) -> tuple[np.ndarray, bool]:
        def report(fraction: float) -> None:
            run.check()
            run.emit(Progress("Drawing the frames" if recipe.frames > 1 else "Drawing", fraction))

        if fit.decodes_whole(recipe.frames):
            try:
                return decode(self.pipeline, latents, tiled=False, report=report), False
            except (MemoryError, RuntimeError) as error:
                # If the estimate was too low, retry in tiles and keep the minutes of denoising.
                if not is_out_of_memory(error):
                    raise
        return decode(self.pipeline, latents, tiled=True, report=report), True

    def _sound(self, waveform: Tensor, recipe: Recipe) -> Sound:
        rate = self.pipeline.sound_tokenizer.config.sampling_rate
        length = round(recipe.frames / recipe.fps * rate)
        return Sound(waveform[:, :length].float().nan_to_num().cpu().numpy(), rate)


def _peak_counter(hardware: Hardware, held: int) -> Callable[[], int | None]:
    """Gives the most that a model which holds `held` now has held since. Only CUDA counts that."""
    if not (hardware.nvidia and torch.cuda.is_initialized()):
        return lambda: None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return lambda: held + torch.cuda.max_memory_allocated() - before
