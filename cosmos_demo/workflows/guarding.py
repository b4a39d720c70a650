"""Screen a prompt with the best guard that loads. A check that did not run is never claimed."""

import json
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from cosmos_demo.catalog.guards import GUARDS, TEXT_GUARD, Guard
from cosmos_demo.engines.manager import Manager
from cosmos_demo.errors import Outage, UserError
from cosmos_demo.events import Blurred, Screened
from cosmos_demo.models.guard.job import BlurJob, ScreenJob
from cosmos_demo.recipe import parse_structured
from cosmos_demo.run import RunContext
from cosmos_demo.workflows.checks import well_formed


@dataclass(frozen=True)
class Screening:
    guard: Guard
    # Why a better guard, which is installed, did not run.
    notes: tuple[str, ...]


def installed_guards() -> list[Guard]:
    """Best first."""
    return [guard for guard in GUARDS if not guard.package or find_spec(guard.package)]


class Screener:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        # A failure is not retried while another guard works: each try may wait on the network.
        self._failures: dict[Guard, UserError] = {}

    def screen(self, prompt: str, run: RunContext) -> Screening:
        structured = parse_structured(prompt)
        if structured is not None:
            # Decode its \u escapes, which could otherwise hide words from the guard.
            prompt = well_formed(json.dumps(structured, ensure_ascii=False))
        failures = self._failures.copy()
        for guard in installed_guards():
            if guard in failures:
                continue
            try:
                # Every guard needs this classifier. Downloading it in a load would block the queue.
                if not self._manager.is_loaded(guard):
                    self._manager.files(TEXT_GUARD).fetch(run)
                finding = self._manager.complete(guard, ScreenJob(prompt), Screened, run)
            except UserError as error:
                failures[guard] = error
                continue
            loaded = self._manager.loaded()
            self._failures = {each: why for each, why in failures.items() if each.key not in loaded}
            if finding.objection:
                problem = f"{guard.name} refused the prompt: {finding.objection}."
                raise UserError(problem, "Describe something else.")
            notes = (f"{each.name} did not run. {why}" for each, why in failures.items())
            return Screening(guard, tuple(notes))
        self._failures = {}
        raise Outage(
            "No guardrail could run, so nothing was generated. "
            + " ".join(dict.fromkeys(error.problem for error in failures.values())),
            f"{failures[GUARDS[-1]].remedy} To generate without one, whoever runs the app can "
            "pass --no-guardrail.",
        )

    def blur_faces(self, screening: Screening, frames: np.ndarray, run: RunContext) -> np.ndarray:
        if not screening.guard.blurs_faces:
            return frames
        return self._manager.complete(screening.guard, BlurJob(frames), Blurred, run).frames
