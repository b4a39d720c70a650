"""The models that a visitor may choose, and the card that describes one."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from html import escape
from typing import Generic

import gradio as gr

from cosmos_demo.catalog import Model, Row, named
from cosmos_demo.engines.manager import Manager
from cosmos_demo.engines.planner import LOCALLY, join_via, passed_over, plans_for, split_via
from cosmos_demo.errors import UserError
from cosmos_demo.models.plan import Plan
from cosmos_demo.profiles import LOCAL, Profile
from cosmos_demo.ui.failures import describe_failure, shown_text
from cosmos_demo.units import format_bytes


class ModelMenu(Generic[Row]):
    """The catalog and the owner's own model. A visitor cannot name any other path or repo."""

    # Whether the default is a server's model, which is not among `models`.
    served = False

    def __init__(self, listed: Iterable[Row], owners_choice: Row | None, flag: str) -> None:
        self.models: list[Row] = list(listed)
        if owners_choice and owners_choice not in self.models:
            self.models.insert(0, owners_choice)
        self.initial = owners_choice.id if owners_choice else None
        self._flag = flag

    def name_of(self, model: Row) -> str:
        """The name by which one of `models` is chosen."""
        return model.id

    def allowed(self, name: str | None) -> str | None:
        """What to give the manager for `name`. None stands for the default."""
        if not name:
            return self.initial
        plain, via = split_via(name)
        if model := named(plain, self.models):
            return join_via(model.id, via)
        names = ", ".join(model.name for model in self.models)
        raise UserError(
            f"This app does not offer a model called {name[:80]!r}.",
            f"Choose from {names}, or start the app with that model as {self._flag}.",
        )


class FixedMenu(ModelMenu[Row]):
    """One model and no choice: a Space's or a kiosk's."""

    def __init__(self, find: Callable[[str | None], Row], owners_name: str | None) -> None:
        self.models, self.initial = [], owners_name
        self._find: Callable[[str | None], Row] = find

    def allowed(self, name: str | None) -> str | None:
        if name and not named(name, [only := self._find(self.initial)]):
            problem = f"This app does not offer a model called {name[:80]!r}."
            raise UserError(problem, f"It has only {only.name}.")
        return self.initial


class ServedMenu(ModelMenu[Row]):
    """A server's model by default, and beside it the catalog's on this machine."""

    served = True

    def __init__(self, listed: Iterable[Row], server: FixedMenu[Row], flag: str) -> None:
        self.models, self.initial, self._flag = list(listed), server.initial, flag
        self._server: FixedMenu[Row] = server

    def name_of(self, model: Row) -> str:
        return join_via(model.id, LOCALLY)

    def allowed(self, name: str | None) -> str | None:
        _, via = split_via(name or "")
        return super().allowed(name) if via else self._server.allowed(name)


def card_or_error(describe: Callable[[], str], profile: Profile = LOCAL) -> str:
    """A server that is down is said so where its model would be described."""
    try:
        return describe()
    except UserError as error:
        problem, remedy = map(escape, describe_failure(error, profile).values())
        return (
            '<details class="model-card" open><summary><strong>No model yet</strong>'
            f"<span>{problem}</span></summary><p>{remedy}</p></details>"
        )


def precision_words(precision: str) -> str:
    """Such as "4-bit" for "nvfp4"."""
    bits = re.search(r"\d+", precision)
    return f"{bits[0]}-bit" if bits else precision


def empty_card() -> gr.HTML:
    return gr.HTML(
        '<div class="model-card">Checking this machine…</div>',
        apply_default_css=False,
        js_on_load=None,
    )


def model_card(
    manager: Manager,
    model: Row,
    badge: str,
    summary: str,
    first_use: str,
    *also: Model,
    more: Iterable[str] = (),
    profile: Profile = LOCAL,
) -> str:
    """`also` are the other models that its first use downloads. `more` goes behind Details."""
    details = list(more)
    try:
        plan = manager.plan(model)
        hardware = manager.hardware()
        better: list[Plan] = passed_over(
            plans_for(model, hardware, manager.builds(model, hardware)), plan
        )
        details += [f"{each.label}: {each.reason}" for each in (plan, *better)]
        if size := manager.download_bytes(model):
            for other in also:
                with suppress(UserError):
                    size += manager.download_bytes(other)
            summary += f" The first {first_use} downloads {format_bytes(size)}."
        elif any(each.buildable for each in better):
            details.append("A TensorRT engine may be faster: the Engines tab builds one.")
    except UserError as error:
        summary, *details = describe_failure(error, profile).values()
    if model.licence:
        details.append(f"Licence: {model.licence}.")
    shown = " ".join(filter(None, (shown_text(each, profile) for each in details)))
    badge = badge and f'<span class="badge">{escape(badge)}</span>'
    return (
        f'<details class="model-card"><summary><strong>{escape(model.name)}</strong>{badge}'
        f"<span>{escape(shown_text(summary, profile))}</span></summary>"
        f"<p>{escape(shown)}</p></details>"
    )
