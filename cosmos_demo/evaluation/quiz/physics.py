"""Pairs of clips that look alike, of which one breaks a law of physics."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from cosmos_demo.evaluation.quiz.dealing import deal
from cosmos_demo.evaluation.quiz.item import QuizItem
from cosmos_demo.evaluation.quiz.scene import (
    COLOURS,
    DURATION,
    LEDGE_HEIGHT,
    LEDGE_X,
    RADIUS,
    TIMES,
    WALL_X,
    Furniture,
    Motion,
    Place,
    Scene,
    follow,
    glide,
    switch,
)

_QUESTION = "Is what the ball does in this video possible under the laws of physics?"
_OPTIONS = ("Possible", "Impossible")
# As if in slow motion, so that 8 frames catch each fall and bounce.
_GRAVITY = 370


class _Pair(NamedTuple):
    possible: Motion
    impossible: Motion
    furniture: Furniture | None = None


def physics_items(random: Random) -> Iterator[QuizItem]:
    for make_pair in deal((_wall, _vanishing, _hovering, _teleporting, _bouncing), random):
        pair = make_pair(random)
        colour, is_mirrored = random.choice(list(COLOURS)), random.random() < 0.5
        for truth in random.sample((0, 1), 2):
            ball = follow(colour, "ball", pair.impossible if truth else pair.possible)
            scene = Scene((ball,), pair.furniture, is_mirrored)
            yield QuizItem("physics", _QUESTION, _OPTIONS, truth, DURATION, scene)


def _wall(random: Random) -> _Pair:
    speed, impact = random.uniform(78, 88), random.uniform(1.7, 1.9)
    contact = WALL_X + RADIUS

    def through(time: float) -> Place:
        return contact - speed * (time - impact), 0

    def back(time: float) -> Place:
        return contact + 0.7 * speed * (time - impact), 0

    return _Pair(switch(through, impact, back), through, "wall")


def _vanishing(random: Random) -> _Pair:
    roll = glide((random.uniform(50, 90), 0), (random.uniform(350, 400), 0))
    return _Pair(roll, switch(roll, random.uniform(1.7, 2.4), None))


def _hovering(random: Random) -> _Pair:
    speed, leaves = random.uniform(66, 76), random.uniform(1.3, 1.6)

    def level(time: float) -> Place:
        return LEDGE_X + speed * (time - leaves), LEDGE_HEIGHT

    def falling(time: float) -> Place:
        return level(time)[0], _drop(LEDGE_HEIGHT, time - leaves, rebound=0.3)

    return _Pair(switch(level, leaves, falling), level, "ledge")


def _teleporting(random: Random) -> _Pair:
    # A slow roll, so that the leap cannot pass for speed between two frames.
    x, length, leap = random.uniform(45, 70), 100, random.uniform(210, 240)
    here, there = (glide((start, 0), (start + length, 0)) for start in (x, x + leap))
    return _Pair(here, switch(here, random.uniform(1.5, 2.5), there))


def _bouncing(random: Random) -> _Pair:
    height, x, speed = random.uniform(145, 160), random.uniform(70, 110), random.uniform(55, 70)

    def lower(time: float) -> Place:
        return x + speed * time, _drop(height, time, rebound=0.68)

    def higher(time: float) -> Place:
        return x + speed * time, lower(TIMES[-1] - time)[1]

    return _Pair(lower, higher)


def _drop(height: float, time: float, rebound: float) -> float:
    """How high a ball is `time` after it is let go, if it keeps `rebound` of its speed."""
    speed = math.sqrt(2 * _GRAVITY * height)
    # Counted from the start of an arc whose top is the moment of letting go.
    time += speed / _GRAVITY
    while speed > 1:
        flight = 2 * speed / _GRAVITY
        if time < flight:
            return speed * time - _GRAVITY * time**2 / 2
        time, speed = time - flight, speed * rebound
    return 0.0
