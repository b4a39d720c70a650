"""Run the Python snippets of a page of the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def snippets_of(page, replace=None):
    """The page's ```python blocks as one program, in which each line keeps its number.

    `replace` maps text that cannot run here, such as a model's name, to text that can.
    """
    text, lines = (DOCS / page).read_text(encoding="utf-8"), []
    for block in re.finditer(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        lines += [""] * (text.count("\n", 0, block.start(1)) - len(lines))
        lines += block[1].splitlines()
    assert lines, f"{page} has no Python snippets"
    program = "\n".join(lines) + "\n"
    for old, new in (replace or {}).items():
        assert old in program, f"No snippet of {page} has {old!r}"
        program = program.replace(old, new)
    return program


def run_snippets(page, replace=None):
    """Runs them in order, in the current folder, and gives the names that they define."""
    names = {"__name__": __name__}
    exec(compile(snippets_of(page, replace), str(DOCS / page), "exec", dont_inherit=True), names)
    return names
