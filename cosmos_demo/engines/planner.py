"""Which backend runs a model on a machine, and why. Pure functions of their arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from cosmos_demo.backends.registry import (
    BACKENDS,
    backend_named,
    backend_names,
    precision_names,
    traits_for,
)
from cosmos_demo.catalog import Model
from cosmos_demo.catalog.guards import Guard
from cosmos_demo.catalog.reasoners import Reasoner
from cosmos_demo.errors import UserError
from cosmos_demo.hardware import Hardware
from cosmos_demo.models.kinds import kind_of
from cosmos_demo.models.plan import NO_BUILDS, Builds, Plan

# After "via" in a model's name: on this machine, however it runs best, even beside a server.
LOCALLY = "local"


@dataclass(frozen=True)
class Overrides:
    """What the user insists on."""

    backend: str | None = None
    precision: str | None = None

    def __post_init__(self) -> None:
        for kind, value, known in (
            ("backend", self.backend, backend_names()),
            ("precision", self.precision, precision_names()),
        ):
            if value is not None and value not in known:
                raise UserError(
                    f"This version has no {kind} called {value!r}.",
                    f"Choose from {', '.join(known)}, or leave the choice to the app.",
                )

    def for_model(self, model: Model) -> "Overrides":
        """Those that apply. A generator's precision is its checkpoint's, and a guard has none."""
        if isinstance(model, Guard) or not traits_for(model).local:
            return NO_OVERRIDES
        if isinstance(model, Reasoner) and model.via:
            return Overrides(*model.via.split())
        applies = self.backend and backend_named(self.backend).takes(model)
        return Overrides(
            self.backend if applies else None,
            self.precision if isinstance(model, Reasoner) else None,
        )

    def admits(self, plan: Plan) -> bool:
        # A backend that is ruled out altogether has no precision.
        precise = self.precision == plan.precision or not plan.precision
        precise |= self.precision is None and not plan.on_request
        return precise and self.backend in (None, plan.backend)


NO_OVERRIDES = Overrides()


def split_via(name: str) -> tuple[str, str]:
    """A name may say how the model is to run: "ID via local", "ID via torch" or "ID via torch fp8".

    Gives the name without that, and what followed "via".
    """
    plain, _, via = name.rpartition(" via ")
    words, local = via.split(" "), [each.name for each in BACKENDS if each.traits.local]
    if plain and (via == LOCALLY or (words[0] in local and len(words) <= 2)):
        return plain, via
    return name, ""


def join_via(name: str, via: str) -> str:
    return f"{name} via {via}" if via else name


def plans_for(model: Model, hardware: Hardware, builds: Builds = NO_BUILDS) -> list[Plan]:
    """Each backend and precision in order of preference, with whether it can run and why."""
    backends = sorted(BACKENDS, key=lambda backend: backend.is_last_resort(hardware))
    return [
        _unless_failed(plan, builds)
        for backend in backends
        if backend.takes(model)
        for plan in backend.plans(model, hardware, builds)
    ]


def pick(
    model: Model,
    hardware: Hardware,
    overrides: Overrides = NO_OVERRIDES,
    builds: Builds = NO_BUILDS,
) -> Plan:
    """The first that runs, among those that `overrides` admits. Never a quiet swap."""
    offered = plans_for(model, hardware, builds)
    admitted = list(filter(overrides.admits, offered))
    for plan in admitted:
        if plan.runs:
            return plan
    others = ", ".join(each.label for each in offered if each.runs)
    if others and overrides != NO_OVERRIDES:
        wanted = " ".join(filter(None, [overrides.backend, (overrides.precision or "").upper()]))
        telling = [each for each in admitted if each.precision or overrides.backend]
        best = max(telling, key=lambda each: bool(each.remedy), default=None)
        problem = f"{model.name} cannot run on {wanted} here. {best.reason if best else ''}"
        first = f"Run `{best.remedy}`, or leave" if best and best.remedy else "Leave"
        raise UserError(problem.strip(), f"{first} the choice to the app, which has {others}.")
    fitting = [row.name for row in kind_of(model).listed if row != model and can_run(row, hardware)]
    remedy = "Close other programs to free memory"
    remedy += f", or choose a model that fits: {', '.join(fitting)}." if fitting else "."
    sized = [each for each in reversed(offered) if each.precision and not each.runs]
    smallest = min(sized, key=lambda each: each.footprint.total)
    raise UserError(f"{model.name} cannot run here. {smallest.reason}", remedy)


def passed_over(plans: Sequence[Plan], chosen: Plan | None) -> list[Plan]:
    """Those that would have been preferred to `chosen`, and cannot run."""
    ahead = takewhile(lambda each: chosen is None or each.label != chosen.label, plans)
    return [each for each in ahead if not each.runs]


def can_run(model: Model, hardware: Hardware) -> bool:
    return any(plan.runs for plan in plans_for(model, hardware))


def _unless_failed(plan: Plan, builds: Builds) -> Plan:
    status = builds.get(plan.build_key)
    if plan.runs and status and status.state == "failed":
        return replace(plan, runs=False, reason=status.reason)
    return plan
