"""One question, and its clip."""

from dataclasses import dataclass, field
from pathlib import Path

from cosmos_demo.evaluation.quiz.drawing import draw_frames
from cosmos_demo.evaluation.quiz.scene import TIMES, Scene
from cosmos_demo.media.write import write_mp4


@dataclass(frozen=True)
class QuizItem:
    """`truth` is the index of the right one of the `options`, which `question` does not list."""

    kind: str
    question: str
    options: tuple[str, ...]
    truth: int
    duration: float
    scene: Scene = field(repr=False)

    def write(self, path: Path) -> None:
        write_mp4(path, zip(TIMES, draw_frames(self.scene), strict=True), self.duration)
