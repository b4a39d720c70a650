"""Whose gallery a request sees."""

from dataclasses import dataclass
from pathlib import Path

import gradio as gr

from cosmos_demo.results import Gallery
from cosmos_demo.ui.visits import visitor_id


@dataclass(frozen=True)
class Galleries:
    folder: Path
    per_visitor: bool

    def of(self, request: gr.Request) -> Gallery:
        return Gallery(self.folder / visitor_id(request) if self.per_visitor else self.folder)
