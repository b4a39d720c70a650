"""A loaded generator."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from diffusers import SeaCacheConfig
from torch import Tensor

from cosmos_demo.catalog.generators import Generator, GeneratorShape
from cosmos_demo.catalog.modes import MODES
from cosmos_demo.errors import UserError, is_out_of_memory
from cosmos_demo.events import Generated, Progress
from cosmos_demo.hardware import Hardware
from cosmos_demo.media import Sound
from cosmos_demo.models.face_blur import blur_faces, load_face_filter
from cosmos_demo.models.generators.checkpoint import check_whole
from cosmos_demo.models.generators.chunks import chunk_job, joined_actions, joined_frames
from cosmos_demo.models.generators.cpu_time import multiplies_in_fp32
from cosmos_demo.models.generators.decoding import Decoded, decode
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
from cosmos_demo.recipe import FRAME_STEP, Recipe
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
    in_nvfp4 = any(isinstance(part, PackedLinear) for part in transformer.modules())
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
        "nvfp4" if in_nvfp4 else load.plan.packing,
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
    # "nvfp4" or "fp8", if its weights are stored so.
    packing: str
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
        held_as = "" if self.plan.unpacked else self.packing
        fit = JobFit(job, self.shape, self.plan.arithmetic, held_as, self.make_room)
        fit.check(own_tower=self.own_tower)
        widened = multiplies_in_fp32(self.plan.arithmetic, self.hardware)
        peak_bytes = _peak_counter(self.hardware, self.held_bytes())
        try:
            with torch.inference_mode(), Fp32Products() if widened else nullcontext():
                made = self._make_chunks(job, prompts, fit, run)
        except FloatingPointError:
            raise UserError(
                "The model computed values that are not numbers.",
                "Its weights may be damaged, or overflow in FP16. Try another model or GPU.",
            ) from None
        run.emit(
            Generated(
                frames=made.frames,
                sound=made.sound,
                backend=self.plan.backend,
                precision=self.packing or self.plan.arithmetic,
                arithmetic=self.plan.arithmetic,
                device=self.hardware.device_name,
                seconds=time.perf_counter() - started,
                tiled=made.tiled,
                unknown_words=unknown_words(self.pipeline.text_tokenizer, recipe.prompt),
                held_bytes=self.held_bytes(),
                peak_bytes=peak_bytes(),
                actions=made.actions,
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

    def _make_chunks(
        self, job: GenerateJob, prompts: dict[str, Any], fit: JobFit, run: RunContext
    ) -> "_Made":
        recipe, mode = job.recipe, MODES[job.recipe.mode]
        start_tiled, batched = not fit.encodes_whole(), self._batches_guidance(recipe, fit)
        # On the CPU, so that a seed gives the same noise on every machine.
        noise = torch.Generator().manual_seed(recipe.seed)
        preview = self._previewer(job, fit, run) if job.previews and mode.draws else None
        decoded: list[Decoded] = []
        predicted = []
        for number in range(recipe.chunks):
            part = chunk_job(job, number, decoded[-1] if decoded else None)
            steps = StepReporter(recipe, number, run.emit, preview)
            with self._set_up_for(recipe, run, start_tiled=start_tiled, batched=batched):
                output = self._denoise(part, prompts, noise, steps, run)
            if mode.predicts_actions:
                if not output.action[0].isfinite().all():
                    raise FloatingPointError
                predicted.append(output.action[0].numpy())
            if mode.draws:
                decoded.append(self._decode(output.video, recipe, number, fit, run))
        return _Made(
            joined_frames(job, decoded) if decoded else np.stack(job.start),
            self._sound(output.sound, recipe) if recipe.sound else None,
            joined_actions(job, predicted) if predicted else None,
            start_tiled or any(each.tiled for each in decoded),
        )

    def _batches_guidance(self, recipe: Recipe, fit: JobFit) -> bool:
        """A CPU is bound by its arithmetic, and SeaCache decides for each branch on its own.

        A transfer's branches differ in length.
        """
        return (
            self.hardware.nvidia
            and recipe.recipe_version > 1
            and recipe.guidance > 1
            and not (self.own_tower or recipe.approximate or recipe.controls)
            and recipe.tokens <= MOST_BATCHED_TOKENS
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
            # It is called for every four frames of a clip, so Stop need not wait for all of them.
            undo.enter_context(vae.encoder.register_forward_pre_hook(lambda *_: run.check()))
            undo.callback(vae.clear_cache)
            yield

    def _scheduler(self, job: GenerateJob, noise: torch.Generator) -> Any:
        if self.distillation and job.recipe.recipe_version > 1:
            given = math.ceil(len(job.start) / FRAME_STEP)
            return DistilledScheduler(self.distillation, noise, given)
        return scheduler_with_shift(self.scheduler_config, job.recipe.shift)

    def _previewer(
        self, job: GenerateJob, fit: JobFit, run: RunContext
    ) -> Callable[[Tensor], np.ndarray | None]:
        face_filter = job.preview_guard and load_face_filter(job.preview_guard)

        def preview(latents: Tensor) -> np.ndarray | None:
            if not fit.decodes_whole(1):
                return None
            # If the first frame was given, preview the last one.
            frame = latents[:, :, -1:] if job.start or job.recipe.chunks > 1 else latents[:, :, :1]
            pixels = decode(self.pipeline, frame, tiled=False, report=lambda _: run.check()).frames
            if face_filter:
                pixels = blur_faces(face_filter, pixels, latents.device, lambda _: run.check())
            return pixels[0]

        return preview

    def _denoise(
        self,
        job: GenerateJob,
        prompts: dict[str, Any],
        noise: torch.Generator,
        steps: StepReporter,
        run: RunContext,
    ) -> Any:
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
                steps.begin()
            reading = False

        steps.begin()
        self.text_cache.on_text_layer = on_text_layer
        self.text_cache.on_generation_layer = on_generation_layer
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
            callback_on_step_end=steps,
        )

    def _decode(
        self, latents: Tensor, recipe: Recipe, chunk: int, fit: JobFit, run: RunContext
    ) -> Decoded:
        stage = "Drawing the frames" if recipe.frames > 1 else "Drawing"
        if recipe.chunks > 1:
            stage = f"Drawing chunk {chunk + 1} of {recipe.chunks}"
        report = run.reporter(stage)
        if fit.decodes_whole(recipe.chunk_frames):
            try:
                return decode(self.pipeline, latents, tiled=False, report=report)
            except (MemoryError, RuntimeError) as error:
                # If the estimate was too low, retry in tiles and keep the minutes of denoising.
                if not is_out_of_memory(error):
                    raise
        return decode(self.pipeline, latents, tiled=True, report=report)

    def _sound(self, waveform: Tensor, recipe: Recipe) -> Sound:
        rate = self.pipeline.sound_tokenizer.config.sampling_rate
        length = round(recipe.frames / recipe.fps * rate)
        return Sound(waveform[:, :length].float().nan_to_num().cpu().numpy(), rate)


class _Made(NamedTuple):
    frames: np.ndarray
    sound: Sound | None
    actions: np.ndarray | None
    tiled: bool


def _peak_counter(hardware: Hardware, held: int) -> Callable[[], int | None]:
    """Gives the most that a model which holds `held` now has held since. Only CUDA counts that."""
    if not (hardware.nvidia and torch.cuda.is_initialized()):
        return lambda: None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    return lambda: held + torch.cuda.max_memory_allocated() - before
