"""An offer on the page: a sentence, and a button that takes it up."""

from typing import Any

import gradio as gr

from cosmos_demo.ui.theme import widget

NO_OFFER: dict[str, Any] = {}


def offer_widget(elem_id: str) -> gr.HTML:
    """Hidden until it is given an `offer_view`. Its button triggers its `submit` event."""
    return widget("offer", NO_OFFER, elem_id=elem_id)


def offer_view(sentence: str, button: str, name: str) -> dict[str, Any]:
    """`name` comes back in the event's data, to say what was offered."""
    return {"sentence": sentence, "button": button, "name": name}
