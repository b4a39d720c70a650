"""Have the pocket model draw the pictures on its own examples in the Generate tab.

python -m scripts.render_pocket_examples
"""

from functools import partial
from pathlib import Path

from cosmos_demo.catalog.generators import POCKET
from cosmos_demo.catalog.modes import MODES, default_mode
from cosmos_demo.engines.manager import Manager
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media import write_png
from cosmos_demo.results import Result
from cosmos_demo.workflows.generate import GenerateRequest, GenerateWorkflow
from cosmos_demo.workflows.recipes import GenerateOptions


def save_frame(path: Path, at_start: bool, result: Result) -> Path:
    write_png(path, result.frames[0 if at_start else len(result.frames) // 5])
    return path


def main() -> None:
    generate_workflow = GenerateWorkflow(Manager())
    for idea in POCKET.capabilities.ideas:
        options = GenerateOptions(
            idea.prompt,
            default_mode(video=MODES[idea.mode].video, has_start=False),
            preset="quality",
            seed=1,
        )
        save = partial(save_frame, EXAMPLES / str(idea.picture), idea.start is not None)
        list(generate_workflow.generate(GenerateRequest(options, POCKET.id), save))


if __name__ == "__main__":
    main()
