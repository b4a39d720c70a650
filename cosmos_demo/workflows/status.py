"""What runs on a machine, and why: the facts behind the Engines tab and `doctor`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from cosmos_demo.backends.registry import backend_named, building_backend
from cosmos_demo.catalog.generators import Generator
from cosmos_demo.catalog.reasoners import REASONERS, Reasoner
from cosmos_demo.engines.defaults import default_generator, default_reasoner, stay_together
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import passed_over, plans_for
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.hub import has_token
from cosmos_demo.models.guard.memory import room_for_a_guard
from cosmos_demo.models.plan import Builds, Plan, fit_together
from cosmos_demo.units import format_bytes


@dataclass(frozen=True)
class ModelStatus:
    name: str
    kind: str
    # None where nothing fits.
    backend: str | None
    precision: str | None
    memory_bytes: int | None
    # First why it gets that backend, and then a line for each other one.
    reasons: list[str]
    default: bool
    # A stand-in or a miniature, and not Cosmos.
    stand_in: bool
    gated: bool
    downloaded: bool
    # Each engine's state, by precision.
    built: dict[str, str]
    loaded: bool
    buildable: bool
    # The one command that would improve things, if there is one.
    advice: str
    # As `memory_bytes`, with the guardrail that runs beside it. The reasons give this figure.
    needed_bytes: int | None = None

    @property
    def label(self) -> str:
        return f"{self.backend} {str(self.precision).upper()}".strip() if self.backend else ""

    @property
    def local(self) -> bool:
        return self.backend is None or backend_named(self.backend).traits.local

    def marks(self) -> list[str]:
        flags = {
            "default": self.default,
            "not Cosmos": self.stand_in,
            "gated": self.gated,
            "downloaded": self.downloaded and not self.loaded,
            "loaded": self.loaded,
        }
        engines = [f"{precision.upper()} engine {state}" for precision, state in self.built.items()]
        return [mark for mark, applies in flags.items() if applies] + engines


@dataclass(frozen=True)
class MachineStatus:
    hardware: Hardware
    assumed: bool
    models: dict[str, ModelStatus]
    defaults_stay_together: bool
    # Servers that could not be asked what they serve.
    problems: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The form of `doctor --json`. Keys may be added, but never removed."""
        return {
            "machine": asdict(self.hardware),
            "assumed": self.assumed,
            "defaults": {each.kind: key for key, each in self.models.items() if each.default},
            "defaults_stay_together": self.defaults_stay_together,
            "problems": list(self.problems),
            "models": {key: asdict(status) for key, status in self.models.items()},
        }

    def defaults_sentence(self) -> str:
        defaults = [each for each in self.models.values() if each.default]
        defaults.sort(key=lambda each: each.kind != "reasoner")
        sentence = f"By default, {' and '.join(each.name for each in defaults)}"
        if len(defaults) > 1 and all(each.local for each in defaults):
            sentence += ", which "
            sentence += "stay loaded together" if self.defaults_stay_together else "take turns"
        return f"{sentence}." if defaults else ""


def listing_key(model: Reasoner | Generator) -> str:
    """A model's id, marked where a generator shares it with a reasoner."""
    return model.key if model.id in REASONERS else model.id


def machine_status(
    manager: Manager,
    models: Iterable[Reasoner | Generator],
    assumed: Hardware | None = None,
    named_models: tuple[str | None, str | None] = (None, None),
    *,
    beside_servers: bool = False,
) -> MachineStatus:
    """`named_models` take the place of the machine's defaults, and are listed in any case.

    Where a server runs one kind of model, the others of that kind are listed only `beside_servers`.
    """
    hardware, listed = assumed or manager.hardware(), list(models)
    defaults: list[Any] = []
    problems = []
    if assumed:
        reasoner = default_reasoner(assumed, reason2_opens=True).model
        defaults = [reasoner, default_generator(assumed, reasoner).model]
    else:
        for kind, find, name in (
            (Reasoner, manager.reasoner, named_models[0]),
            (Generator, manager.generator, named_models[1]),
        ):
            if not (manager.hosts(kind) or beside_servers):
                listed = [each for each in listed if not isinstance(each, kind)]
            try:
                defaults.append(find(name))
                listed = listed if defaults[-1] in listed else [defaults[-1], *listed]
            except UserError as error:
                problems.append(str(error))
    statuses = {}
    for model in listed:
        if assumed:
            builds = building_backend().assumed_builds(model, assumed)
        else:
            builds = manager.builds(model, hardware)
        status = _status(manager, model, assumed, hardware, builds, model in defaults)
        # A server's model may have the id of one that runs here.
        statuses[listing_key(model) + " (served)" * (beside_servers and not status.local)] = status
    together = not problems and stay_together(defaults[0], defaults[1], hardware)
    return MachineStatus(hardware, assumed is not None, statuses, together, tuple(problems))


def machine_facts(hardware: Hardware) -> list[str]:
    gpu, memory = hardware.gpu, format_bytes(hardware.memory.total)
    if gpu is None:
        return [f"{memory} of memory", "no usable GPU"]
    if hardware.apple:
        return ["Apple silicon", f"{memory} of unified memory"]
    return [
        "compute capability {}.{}".format(*gpu.capability),
        f"{memory} of {'unified' if gpu.unified else 'GPU'} memory",
        str(hardware.tensorrt or "no TensorRT").removesuffix(" assumed"),
    ]


def _status(
    manager: Manager,
    model: Reasoner | Generator,
    assumed: Hardware | None,
    hardware: Hardware,
    builds: Builds,
    default: bool,
) -> ModelStatus:
    plans = plans_for(model, hardware, builds)
    try:
        chosen = manager.plan_for(model, assumed, builds) if assumed else manager.plan(model)
        first = f"{chosen.label}: {chosen.reason}"
    except UserError as refusal:
        chosen, first = None, str(refusal)
    better = passed_over(plans, chosen)
    others = (each for each in plans if chosen is None or each.label != chosen.label)
    is_reasoner = isinstance(model, Reasoner)
    gated = isinstance(model, Reasoner) and model.gated
    downloaded = manager.folder(model) is not None
    commands = [
        hardware.trouble.command if hardware.trouble else "",
        "hf auth login" if chosen and gated and not (assumed or downloaded or has_token()) else "",
        *(each.remedy for each in better),
    ]
    return ModelStatus(
        name=model.name,
        kind="reasoner" if is_reasoner else "generator",
        backend=chosen.backend if chosen else None,
        precision=chosen.precision if chosen else None,
        memory_bytes=chosen.footprint.total if chosen else None,
        reasons=[first, *(_why_not(model, each, chosen, hardware) for each in others)],
        default=default,
        stand_in=model.family.stand_in if isinstance(model, Reasoner) else model.miniature,
        gated=gated,
        downloaded=downloaded,
        built={} if assumed else {precision: each.state for precision, each in builds.items()},
        loaded=manager.is_loaded(model),
        buildable=any(each.buildable for each in better),
        advice=next(filter(None, commands), ""),
        needed_bytes=_needed_bytes(model, chosen, hardware) if chosen else None,
    )


def _needed_bytes(model: Reasoner | Generator, plan: Plan, hardware: Hardware) -> int:
    guarded = isinstance(model, Generator) and model.capabilities.guarded and not model.server
    return fit_together([plan.footprint, *([room_for_a_guard(hardware)] if guarded else [])])


def _why_not(
    model: Reasoner | Generator, plan: Plan, chosen: Plan | None, hardware: Hardware
) -> str:
    if plan.runs and chosen:
        needed = format_bytes(_needed_bytes(model, plan, hardware))
        return f"{plan.label}: It would run too, in {needed}."
    return f"{plan.label}: {plan.reason}"
