"""A loaded guard: NVIDIA's, or its prompt classifier alone."""

import threading
from dataclasses import dataclass
from typing import Any

import transformers

from cosmos_demo.catalog.guards import TEXT_GUARD, Guard
from cosmos_demo.events import Blurred, Progress, Screened
from cosmos_demo.models.attention import use_chunked_attention
from cosmos_demo.models.checkpoint_errors import check_loaded, reading
from cosmos_demo.models.face_blur import blur_faces, load_face_filter, nvidia_guardrail
from cosmos_demo.models.guard.checkpoint import files
from cosmos_demo.models.guard.classifier import objection_to
from cosmos_demo.models.guard.job import BlurJob, ScreenJob
from cosmos_demo.models.loaded import LoadRequest
from cosmos_demo.models.offload import on_device
from cosmos_demo.models.plan import TORCH_DTYPES
from cosmos_demo.run import RunContext


def load_guard(guard: Guard, load: LoadRequest) -> "LoadedGuard":
    """NVIDIA's checker is a blocklist, this classifier and a face filter.

    It is put together here from those parts, because its own wrapper passes any prompt on which
    the classifier fails.
    """
    blocklist, face_filter = _load_nvidia_parts(guard) if guard.package else (None, None)
    folder = files(TEXT_GUARD).fetch(load.run)
    with reading(TEXT_GUARD.name, "its files"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        classifier, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=TORCH_DTYPES[load.plan.arithmetic],
            trust_remote_code=False,
            use_kernels=False,  # On a GPU, it would download code from the Hub.
            output_loading_info=True,
        )
    check_loaded(TEXT_GUARD.name, report)
    if load.hardware.apple:
        use_chunked_attention(classifier)
    device = load.hardware.device
    if not load.plan.offloaded:
        classifier.to(device)
    held = load.plan.footprint.weights
    return LoadedGuard(classifier, tokenizer, blocklist, face_filter, device, held)


def _load_nvidia_parts(guard: Guard) -> tuple[Any, Any]:
    with nvidia_guardrail(guard) as package:
        blocklist = package.Blocklist(guard.id)
        blocklist.is_safe("A first word, which loads the dictionaries.")
    return blocklist, load_face_filter(guard)


@dataclass
class LoadedGuard:
    classifier: Any
    tokenizer: Any
    blocklist: Any
    face_filter: Any
    device: str
    weight_bytes: int

    def run(self, job: ScreenJob | BlurJob, run: RunContext) -> None:
        if isinstance(job, ScreenJob):
            run.emit(Progress("Screening the prompt"))
            run.emit(Screened(self._objection(job.prompt, run.stop)))
        else:
            report = run.reporter("Blurring faces")
            run.emit(Blurred(blur_faces(self.face_filter, job.frames, self.device, report)))

    def held_bytes(self) -> int:
        return self.weight_bytes

    def drop_caches(self) -> None: ...

    def _objection(self, prompt: str, stop: threading.Event) -> str:
        if self.blocklist and not self.blocklist.is_safe(prompt)[0]:
            return "it has a word on NVIDIA's blocklist"
        with on_device([self.classifier], self.device):
            return objection_to(prompt, self.classifier, self.tokenizer, stop)
