"""Questions on what moved, which way, and when."""

from collections.abc import Iterator
from random import Random

from cosmos_demo.evaluation.quiz.dealing import deal, options_with
from cosmos_demo.evaluation.quiz.item import QuizItem
from cosmos_demo.evaluation.quiz.scene import (
    COLOURS,
    DURATION,
    SHAPES,
    WIDTH,
    Motion,
    Place,
    Scene,
    follow,
    glide,
    still,
    switch,
)

_LANES = (65, 171, 277, 383)
_HALF_SLIDE = 28
_TRAVELS = {"Left": (-130, 0), "Right": (130, 0), "Up": (0, 110), "Down": (0, -110)}
_MARGIN, _LOWEST, _HIGHEST = 40, 6, 160
_EVENTS = ("jump", "appear", "disappear", "change colour")
_STRETCHES = tuple(f"Between {second} and {second + 1} seconds" for second in range(int(DURATION)))
# However 8 frames are spread evenly, each second has one before this point and one after it.
_CHANGE_WITHIN_SECOND = 0.43
_JUMP_HEIGHT, _JUMP_SECONDS = 100, 0.8


def what_items(random: Random) -> Iterator[QuizItem]:
    lanes = range(len(_LANES))
    for truth, moving in zip(deal(lanes, random), deal(lanes, random), strict=True):
        colours = random.sample(list(COLOURS), len(lanes))
        shapes = random.sample(SHAPES, len(lanes))
        things = []
        for lane, middle in enumerate(_LANES):
            # Those that stay are off centre too, so no first or last frame singles one out.
            offset = random.choice((-_HALF_SLIDE, _HALF_SLIDE))
            start, end = (middle + offset, 0), (middle - offset, 0)
            motion = glide(start, end) if lane == moving else still(start)
            things.append(follow(colours[lane], shapes[lane], motion))
        names = [f"The {thing.name}" for thing in things]
        options = options_with(names[moving], truth, names, random)
        scene = Scene(tuple(things))
        yield QuizItem("what", "Which object moves?", options, truth, DURATION, scene)


def direction_items(random: Random) -> Iterator[QuizItem]:
    ways = list(_TRAVELS)
    for truth, way in zip(deal(range(len(ways)), random), deal(ways, random), strict=True):
        across, up = _TRAVELS[way]
        x = random.uniform(_MARGIN - min(across, 0), WIDTH - _MARGIN - max(across, 0))
        gap = random.uniform(_LOWEST - min(up, 0), _HIGHEST - max(up, 0))
        motion = glide((x, gap), (x + across, gap + up))
        thing = follow(random.choice(list(COLOURS)), random.choice(SHAPES), motion)
        question = f"Which way does the {thing.name} move in the picture?"
        options = options_with(way, truth, ways, random)
        yield QuizItem("direction", question, options, truth, DURATION, Scene((thing,)))


def when_items(random: Random) -> Iterator[QuizItem]:
    seconds = range(len(_STRETCHES))
    for second, event in zip(deal(seconds, random), deal(_EVENTS, random), strict=True):
        colour, later_colour, other_colour = random.sample(list(COLOURS), 3)
        shape, other_shape = random.sample(SHAPES, 2)
        x, other_x = random.sample(_LANES, 2)
        moment = second + _CHANGE_WITHIN_SECOND
        leaving, coming = switch(still((x, 0)), moment, None), switch(None, moment, still((x, 0)))
        motion = {"jump": _jump(x, second), "appear": coming}.get(event, leaving)
        things = [
            follow(colour, shape, motion),
            follow(other_colour, other_shape, still((other_x, 0))),
        ]
        if event == "change colour":
            things.append(follow(later_colour, shape, coming))
        question = f"When does the {things[0].name} {event}?"
        yield QuizItem("when", question, _STRETCHES, second, DURATION, Scene(tuple(things)))


def _jump(x: float, second: int) -> Motion:
    def place(time: float) -> Place:
        from_top = (time - second - 0.5) / (_JUMP_SECONDS / 2)
        return x, _JUMP_HEIGHT * max(0.0, 1 - from_top**2)

    return place
