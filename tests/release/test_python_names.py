"""The exported names keep their arguments, fields and methods. Additions go at the end."""

import inspect
from importlib import import_module

import pytest

from tests.release.released import released

NAMES = released("python_names")


def parameters(function):
    """As they are written in a `def`, without annotations. A default that is an object is `...`."""
    written = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(word[0] == "*" for word in written):
            written.append("*")
        plain = isinstance(each.default, int | float | str | None) or each.default == ()
        default = "" if each.default is each.empty else f"={each.default!r}" if plain else "=..."
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        written.append(f"{stars}{each.name}{default}")
    return written


def accepts_the_same_calls(old, new):
    def positional(words):
        return words[: words.index("*")] if "*" in words else words

    def name(word):
        return word.partition("=")[0]

    # A parameter that was required may have gained a default.
    new = [name(word) if name(word) in old else word for word in new]
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and set(old) - {"*"} <= set(new)
        and all("=" in word or word[0] == "*" for word in set(new) - set(old))
    )


@pytest.mark.parametrize("module", NAMES)
def test_exported_names_keep_their_signatures(module):
    for name, old in NAMES[module].items():
        value = import_module(module)
        for part in name.split("."):
            value = getattr(value, part)
        if old is not None:
            new = parameters(value)
            assert accepts_the_same_calls(old.split(", ") if old else [], new), (name, old, new)


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        ("a, b=1, c=2, *, d=3, e=4", True),
        ("a=0, b=1, d=3", True),
        ("a, c=2, b=1, *, d=3", False),
        ("a, b=2, *, d=3", False),
        ("a, *, b=1, d=3", False),
        ("a, b=1", False),
        ("a, b=1, *, d=3, e", False),
    ],
)
def test_only_an_addition_at_the_end_passes(new, accepted):
    assert accepts_the_same_calls(["a", "b=1", "*", "d=3"], new.split(", ")) == accepted


def test_errors_keep_their_parts():
    from cosmos_demo.errors import Outage, UserError

    error = Outage("It is down.", "Start it.")
    assert isinstance(error, UserError)
    assert (error.problem, error.remedy) == ("It is down.", "Start it.")
    assert str(error) == "It is down. Start it."
